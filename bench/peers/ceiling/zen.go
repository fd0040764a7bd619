// The ceiling on the hub's own path through Zenoh, which neither allocates nor copies a payload.

package main

import (
	"sync"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func serveWithZen(endpoint string) error {
	zen.TuneProcess()
	session, err := zen.Open(zen.Options{Hub: true, Listen: []string{endpoint}})
	if err != nil {
		return err
	}
	ok, attachment := []byte(wire.OK), []byte(hubID)
	buffers := sync.Pool{New: func() any { return new([64]byte) }}
	// Unlike a hub, this may block on a callback: its senders always read their ACKs.
	if _, err := session.Subscribe(wire.InKeys(hubID), func(sample zen.Sample) {
		buffer := buffers.Get().(*[64]byte)
		check(session.Put(ackKey(buffer[:0], sample.Key), ok, attachment, zen.QoS{Priority: zen.Urgent, Block: true}))
		buffers.Put(buffer)
	}); err != nil {
		return err
	}
	statusKey := wire.StatusKey(hubID)
	if _, err := session.Serve(statusKey, func(query zen.Query) {
		asker := query.Keep()
		defer asker.Finish()
		check(asker.Reply([]byte(statusKey), status(), nil))
	}); err != nil {
		return err
	}
	select {}
}
