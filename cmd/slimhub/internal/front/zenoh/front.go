// Opening and closing the front end: which key goes to which handler, and the order of shutdown.

package zenoh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"slimhub/cmd/slimhub/internal/front/report"
	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// drainWait is how long Close lets queued replies go out. Only a stuck peer needs more.
const drainWait = time.Second

// A Front is a hub's open Zenoh session.
type Front struct {
	hub     *hub.Hub
	status  *report.Reporter
	options Options
	session *zen.Session

	keys struct{ take, due, pending, consumed, replay, status, losses hubKey }
	// origin is the attachment of receipts and of the answers to takes.
	origin        []byte
	batchBytesMax int64
	// oversizedChunks counts those that were refused here, because Zenoh left their payload out.
	oversizedChunks atomic.Uint64
	network         networkCache
	// framesHeard says that somebody subscribes to the frames.
	framesHeard atomic.Bool
	presence    *presence

	acks, localAcks *ackQueue

	takes   *takeQueue
	waits   waits
	durable *replyPool // durable answers chunks and confirmations sent by get, after their sync.
	reads   *replyPool // reads answers pulls, gets for one chunk, and listings.
	drops   *replyPool
	reports *replyPool // reports answers with the status, the losses or an error.

	declared []*zen.Declaration
	closing  context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Open starts serving h, and adds what it knows of links to status.
func Open(h *hub.Hub, status *report.Reporter, o Options) (*Front, error) {
	if err := Check(o); err != nil {
		return nil, err
	}
	zen.TuneProcess()
	o.Log = cmp.Or(o.Log, slog.Default())
	here, options := &presence{hubID: o.HubID}, o.session(h.Status().MaxChunkBytes)
	options.OnUplink = here.renew
	session, err := zen.Open(options)
	if err != nil {
		return nil, err
	}
	f := newFront(h, o, session)
	f.status, f.presence = status, here
	status.Add(f.addToStatus)
	f.workers.Go(func() { f.acks.send(f.closing, session, o.HubID, o.Log) })
	f.workers.Go(func() { f.localAcks.send(f.closing, session, o.HubID, o.Log) })
	f.workers.Go(f.deliver)
	f.workers.Go(f.serveTakes)
	f.workers.Go(f.publishFrames)
	if err := f.declare(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	logSettings(o, session.Settings)
	return f, nil
}

func logSettings(o Options, settings zen.Settings) {
	o.Log.Info("serving Zenoh", "hub_id", o.HubID, "mode", settings.Mode, "listen", settings.Listen, "connect", settings.Connect)
	if len(settings.Unprotected) > 0 {
		o.Log.Warn("listening beyond loopback with no authentication: anyone who can connect may send, read and confirm chunks; "+
			"set up passwords or mutual TLS with --zenoh-config", "endpoints", settings.Unprotected)
	}
	for _, warning := range settings.Warnings {
		o.Log.Warn("check the Zenoh settings", "warning", warning)
	}
}

func newFront(h *hub.Hub, o Options, session *zen.Session) *Front {
	status := h.Status()
	f := &Front{hub: h, options: o, session: session, batchBytesMax: wire.BatchBytesMax(status.MaxChunkBytes)}
	f.closing, f.stop = context.WithCancel(context.Background())
	key := func(build func(hub string) string) hubKey { return hubKey{build(o.HubID), build(wire.AnyHub)} }
	f.keys.take, f.keys.due, f.keys.pending = key(wire.TakeKey), key(wire.DueKey), key(wire.PendingKey)
	f.keys.consumed, f.keys.replay = key(wire.ConsumedKey), key(wire.ReplayKey)
	f.keys.status, f.keys.losses = key(wire.StatusKey), key(wire.LossesKey)
	f.origin = wire.AppendOrigin(nil, o.HubID, wire.FormatID(status.InstanceID))
	f.acks, f.localAcks = newAckQueue(f.origin), newAckQueue(f.origin)
	f.localAcks.local = true
	f.takes = newTakeQueue()
	f.waits.replies = newReplyPool(32, 0, openWaitsMax)
	f.durable = newReplyPool(32, 0, 8192)
	f.reads = newReplyPool(4, 28, 1024) // a pull in progress holds a file and a chunk's buffer
	f.drops = newReplyPool(1, 7, 16)
	f.reports = newReplyPool(128, 0, 16384) // a fleet that reconnects asks for the status all at once
	return f
}

func (f *Front) declare() (err error) {
	id := f.options.HubID
	keep := func(d *zen.Declaration, failure error) {
		err = errors.Join(err, failure)
		if failure == nil {
			f.declared = append(f.declared, d)
		}
	}
	subscribe := func(key string, handle func(zen.Sample) error) {
		keep(f.session.Subscribe(key, func(s zen.Sample) {
			if s.Delete {
				return
			}
			malformed := handle(s)
			if malformed != nil {
				f.hub.Malformed(fmt.Errorf("put that matches %s: %w", key, malformed))
			}
		}))
	}
	serve := func(key string, handle func(zen.Query) error) {
		keep(f.session.Serve(key, func(q zen.Query) {
			malformed := handle(q)
			if malformed != nil {
				f.hub.Malformed(fmt.Errorf("get that matches %s: %w", key, malformed))
				f.refuse(q, malformedPrefix+malformed.Error())
			}
		}))
	}
	keep(f.session.WatchSubscribers(wire.PullKey(id), f.hub.SubscriberMatched))
	// This one lasts as long as the session, for the sake of the last frame.
	_, watchErr := f.session.WatchSubscribers(wire.FrameKey(id), f.framesHeard.Store)
	err = errors.Join(err, watchErr)
	subscribe(f.keys.replay.own, f.onReplay)
	subscribe(f.keys.consumed.own, f.onConsumedPut)
	serve(f.keys.consumed.own, f.onConsumedGet)
	serve(wire.DeliveryKeys(id), f.onRead)
	if f.options.SharedKey {
		subscribe(wire.SharedKeys, f.onSharedPut)
	}
	subscribe(wire.InKeys(id), f.onAddressedPut)
	serve(wire.InKeys(id), f.onAddressedGet)
	serve(f.keys.losses.own, f.onReport(f.keys.losses, f.losses))
	f.presence.set(f.session)
	// Last, so that whoever finds the hub by its status can use every other key.
	serve(f.keys.status.own, f.onReport(f.keys.status, func() any { return f.status.Status() }))
	return err
}

// A hubKey is a key that may name this hub or, with "*", every hub.
type hubKey struct{ own, everyHub string }

func (k hubKey) is(key []byte) bool { return string(key) == k.own || string(key) == k.everyHub }

// check refuses wider wildcards, so that a put on slim/** confirms nothing.
func (k hubKey) check(key []byte) error {
	if k.is(key) {
		return nil
	}
	return fmt.Errorf("the key must be %s or %s", k.own, k.everyHub)
}

// Close sends the remaining ACKs and a last frame, and closes Zenoh. Call it once the hub's Run has returned.
// A peer that has stopped reading is left behind after a few seconds.
func (f *Front) Close() error {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		f.presence.set(nil)
		for _, d := range f.declared {
			d.Close()
		}
		f.stop()
		f.workers.Wait()
		for _, pool := range []*replyPool{f.durable, f.takes.replies, f.waits.replies, f.reads, f.drops, f.reports} {
			pool.drain()
		}
	}()
	select {
	case <-drained:
	case <-time.After(drainWait):
		f.stop()
	}
	f.hub.SubscriberMatched(false)
	err := f.session.Close()
	if errors.Is(err, zen.ErrStuckPeer) {
		f.options.Log.Warn("stopping without waiting for a peer that does not read")
		return nil
	}
	return err
}
