// A hub's parts, and opening and closing them in order.

package hub

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"syscall"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

var errStopped = errors.New("the hub is stopping")

// Hub is an open data folder and the rules that govern it. Its methods are safe for concurrent use.
type Hub struct {
	options    Options
	log        *slog.Logger
	disk       vfs.Disk
	clock      vfs.Clock
	started    time.Duration
	instanceID ID

	staging       *staging
	delivery      *delivery.Delivery
	pusher, taker outlet
	board         board

	// writing guards all that follows.
	writing sync.Mutex
	ring    *segment.Ring
	pending *index.Table
	acked   *index.Acked
	losses  *lossLog
	// reader and scratch serve the writer's own reads.
	reader  *segment.Reader
	scratch []byte
	places  []uint32
	// written waits for a sync to begin, and syncing for one to end. Both are empty between steps.
	written, syncing group
	// waiting holds the confirmations whose senders want to hear when they are durable.
	waiting []stagedConfirm
	// nowMs is the running time at the start of the step.
	nowMs  int64
	levels levels
	totals totals
	// oldestStamp is that of the oldest pending chunk, as of the last Tick.
	oldestStamp segment.Stamp
	lastConfirm time.Duration
	// failure is the disk error that stopped the hub, or errStopped once it is closed.
	failure error
}

// Open locks the data folder, and creates or recovers its ring. Mistakes in the options, and
// options that the ring cannot meet, come back as an [OptionError] with the folder untouched.
func Open(o Options) (*Hub, error) {
	var mistakes []error
	for _, problem := range o.Validate() {
		mistakes = append(mistakes, problem)
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	if o.Machine == nil {
		o.Machine = vfs.Real(o.Dir)
	}
	h := &Hub{options: o, log: cmp.Or(o.Log, slog.Default()), disk: o.Machine.Disk, clock: o.Machine.Clock}
	h.started = h.clock.Elapsed()
	_, _ = rand.Read(h.instanceID[:]) // never fails
	h.lastConfirm = h.started
	h.delivery = delivery.New(delivery.Options{WindowChunks: o.WindowChunks, WindowBytes: o.WindowBytes, Timeout: o.RedeliverAfter, Now: h.clock.Elapsed})
	h.board.init()

	ring, lost, err := segment.Open(segment.Options{Sizes: o.sizes(), Machine: o.Machine, Log: h.log, BeforeAllocating: h.checkRoomFor})
	if err != nil {
		return nil, explain(err)
	}
	h.ring, h.reader = ring, ring.NewReader()
	h.pusher.open(h)
	h.taker.open(h)
	if err := h.load(lost); err != nil {
		return nil, errors.Join(explain(err), h.release(), ring.Abandon())
	}
	return h, nil
}

// load rebuilds what lives in memory, and makes recovery's findings durable before any append.
func (h *Hub) load(lost []segment.Loss) (err error) {
	usage := h.ring.Usage()
	h.levels = newLevels(h.options, usage.Segments)
	if h.staging, err = newStaging(h.options.maxBatchBytes(), usage.SegmentBytes, h.clock); err != nil {
		return err
	}
	if h.losses, err = openLossLog(h.disk, h.ring.ID(), h.log); err != nil {
		return err
	}
	h.board.setLosses(h.losses.list())
	// An earlier policy may have filled more of the ring than this one will.
	capacity := max(h.levels.fullAt(h.options.OnFull), usage.UsedSegments+1) * h.ring.RecordsPerSegment()
	if h.pending, err = index.NewTable(capacity, h.ring.Groups(), h.ring.Secret()); err != nil {
		return err
	}
	loadingAcked := h.options.Machine.Start(func() (err error) {
		h.acked, err = index.OpenAcked(h.disk, h.ring.ID(), h.options.AckSlots, h.ring.Secret(), h.log)
		return err
	})
	lostSince, err := h.ring.Load(h.pending.AddAll)
	if err = errors.Join(err, loadingAcked.Wait()); err != nil {
		return err
	}
	for _, loss := range append(lost, lostSince...) {
		h.lose(corrupt, loss)
	}
	return h.Tick()
}

// explain marks a full disk as such.
func explain(err error) error {
	if !errors.Is(err, ErrFileSystemFull) && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		return fmt.Errorf("%w: %w: free some space and start again; every ACKed chunk is kept", ErrFileSystemFull, err)
	}
	return err
}

// step runs one of the writer's steps, unless the hub has failed. An error from it stops the hub for
// good. The caller holds h.writing.
func (h *Hub) step(do func() error) error {
	if h.failure != nil {
		return h.failure
	}
	h.board.stepping.begin(h.clock.Elapsed())
	defer h.board.stepping.end()
	h.nowMs = h.ring.ReadClocks()
	if err := do(); err != nil {
		h.failure = explain(err)
		h.staging.close(IO)
	}
	h.publish()
	return h.failure
}

// flush makes confirmations and losses durable. The package's comment explains the order.
func (h *Hub) flush() error {
	if err := h.acked.Sync(); err != nil {
		return err
	}
	if err := h.losses.sync(); err != nil {
		return err
	}
	return h.ring.Flush()
}

// Close answers what is still staged, makes everything durable and frees the folder. Call it after
// Run and Push have returned. After a disk error, which Run has reported, it writes nothing.
func (h *Hub) Close() error {
	h.staging.close(Busy)
	h.writing.Lock()
	defer h.writing.Unlock()
	if errors.Is(h.failure, errStopped) {
		return nil
	}
	defer func() { h.failure = errStopped }()
	reported := h.failure != nil
	_ = h.commit() // step returns the same error
	err := h.step(func() error {
		if err := h.flush(); err != nil {
			return err
		}
		return h.losses.even()
	})
	switch {
	case err == nil:
		return errors.Join(h.release(), h.ring.Close())
	case reported:
		err = nil
	}
	return errors.Join(err, h.release(), h.ring.Abandon())
}

// release frees all but the ring, whichever parts exist.
func (h *Hub) release() (err error) {
	h.pusher.close()
	h.taker.close()
	h.reader.Close()
	if h.staging != nil {
		h.staging.free()
	}
	if h.pending != nil {
		h.pending.Close()
	}
	if h.acked != nil {
		err = h.acked.Close()
	}
	if h.losses != nil {
		err = errors.Join(err, h.losses.file.Close())
	}
	return err
}
