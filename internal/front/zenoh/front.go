// Opening and closing the front end: which key goes to which handler, and the order of shutdown.

package zenoh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// drainWait is how long Close lets queued replies go out. Only a stuck peer needs more.
const drainWait = time.Second

// A Front is a hub's open Zenoh session.
type Front struct {
	hub     *hub.Hub
	options Options
	log     *slog.Logger
	session *zen.Session

	acks     *ackQueue
	consumer consumerGate
	durable  *replyPool // answers that wait for a sync: to chunks and confirmations sent by get
	reads    *replyPool // pulls and fetches
	reports  *replyPool // status, losses and errors

	declared []*zen.Declaration
	closing  context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Open starts serving h.
func Open(h *hub.Hub, o Options) (*Front, error) {
	if err := Check(o); err != nil {
		return nil, err
	}
	zen.TuneProcess()
	session, err := zen.Open(o.session(h.Status().MaxChunkBytes))
	if err != nil {
		return nil, err
	}
	f := &Front{hub: h, options: o, log: cmp.Or(o.Log, slog.Default()), session: session}
	f.closing, f.stop = context.WithCancel(context.Background())
	f.consumer.hub = h
	f.acks = newAckQueue()
	f.durable = newReplyPool(32, 8192)
	f.reads = newReplyPool(8, 1024) // a pull in progress holds a file and a chunk's buffer
	f.reports = newReplyPool(128, 1024)
	f.workers.Go(func() { f.acks.send(f.closing, session, o.HubID) })
	f.workers.Go(f.deliver)
	f.workers.Go(f.publishFrames)
	if err := f.declare(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	settings := session.Settings
	f.log.Info("serving Zenoh", "hub_id", o.HubID, "mode", settings.Mode, "listen", settings.Listen, "connect", settings.Connect)
	if len(settings.Unprotected) > 0 {
		f.log.Warn("listening beyond loopback with no authentication: anyone who can connect may send, read and confirm chunks; "+
			"set up passwords or mutual TLS with --zenoh-config", "endpoints", settings.Unprotected)
	}
	return f, nil
}

func (f *Front) declare() (err error) {
	id := f.options.HubID
	keep := func(d *zen.Declaration, failure error) {
		if err = errors.Join(err, failure); failure == nil {
			f.declared = append(f.declared, d)
		}
	}
	subscribe := func(key string, handle func(zen.Sample) error) {
		keep(f.session.Subscribe(key, func(s zen.Sample) {
			if s.Delete {
				return
			}
			if malformed := handle(s); malformed != nil {
				f.hub.Malformed(fmt.Errorf("put that matches %s: %w", key, malformed))
			}
		}))
	}
	serve := func(key string, handle func(zen.Query) error) {
		keep(f.session.Serve(key, func(q zen.Query) {
			if malformed := handle(q); malformed != nil {
				f.hub.Malformed(fmt.Errorf("get that matches %s: %w", key, malformed))
				f.refuse(q, "malformed: "+malformed.Error())
			}
		}))
	}
	keep(f.session.WatchSubscribers(wire.PullKey(id), f.consumer.matched))
	subscribe(wire.ReplayKey(id), f.onReplay(requestKey(wire.ReplayKey, id)))
	subscribe(wire.ConsumedKey(id), f.onConfirmPut(requestKey(wire.ConsumedKey, id)))
	serve(wire.ConsumedKey(id), f.onConfirmGet(requestKey(wire.ConsumedKey, id)))
	serve(wire.DeliveryKeys(id), f.onRead)
	if f.options.SharedKey {
		subscribe(wire.SharedKeys, f.onSharedPut)
	}
	subscribe(wire.InKeys(id), f.onAddressedPut)
	serve(wire.InKeys(id), f.onAddressedGet)
	serve(wire.LossesKey(id), f.onReport(requestKey(wire.LossesKey, id), f.losses))
	// Last, so that whoever finds the hub by its status can use every other key.
	serve(wire.StatusKey(id), f.onReport(requestKey(wire.StatusKey, id), f.status))
	return err
}

// A request is a key that may name this hub or, with "*", every hub.
type request struct{ own, everyHub string }

func requestKey(build func(hub string) string, id string) request {
	return request{build(id), build(wire.AnyHub)}
}

// check refuses wider wildcards, so that a put on slim/** confirms nothing.
func (r request) check(key []byte) error {
	if string(key) == r.own || string(key) == r.everyHub {
		return nil
	}
	return fmt.Errorf("the key must be %s or %s", r.own, r.everyHub)
}

// Close sends the remaining ACKs and a last frame, and closes Zenoh. Call it once the hub's Run has returned.
// A peer that has stopped reading is left behind after a few seconds.
func (f *Front) Close() error {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for _, d := range f.declared {
			d.Close()
		}
		f.stop()
		f.workers.Wait()
		f.durable.drain()
		f.reads.drain()
		f.reports.drain()
	}()
	select {
	case <-drained:
	case <-time.After(drainWait):
		f.stop()
	}
	f.consumer.matched(false)
	err := f.session.Close()
	if errors.Is(err, zen.ErrStuckPeer) {
		f.log.Warn("stopping without waiting for a peer that does not read")
		return nil
	}
	return err
}
