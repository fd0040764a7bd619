// A hub's parts, and opening and closing them in order.

package hub

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

// ErrNoRing is wrapped by the error for a folder that has no ring, where none may be created.
var ErrNoRing = segment.ErrNoRing

// Hub is an open data folder and the rules that govern it. Its methods are safe for concurrent use.
type Hub struct {
	options  Options
	store    *store.Store
	delivery *delivery.Delivery
	board    *board
	writer   *writer

	levels        *levels
	confirmations *confirmations
	intake        *intake
	operator      operator
	walker        *walker
	pusher        *pusher
	taker         *outlet
	gate          subscriberGate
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
	o.Log = cmp.Or(o.Log, slog.Default())
	if o.Machine == nil {
		o.Machine = vfs.Real(o.Dir)
	}
	started := o.Machine.Clock.Elapsed()
	s, err := store.Open(store.Options{
		Sizes: o.sizes(), Machine: o.Machine, Log: o.Log, MustExist: o.RequireRing, AckSlots: o.AckSlots, AckTTL: o.AckTTL,
		BeforeAllocating: o.checkRoomFor,
		UsedSegmentsMax:  func(segments int) int { return o.marks(segments).full },
	})
	if errors.Is(err, ErrNoRing) {
		return nil, fmt.Errorf("%w, and --require-ring is set: mount its disk, or create a ring with `slimhub init`", err)
	} else if err != nil {
		return nil, explain(o.Machine.Disk, err)
	}
	staging, err := newStaging(o.maxBatchBytes(), s.Usage().SegmentBytes, o.Machine.Clock)
	if err != nil {
		return nil, errors.Join(err, s.Abandon())
	}
	o.warnIfInMemory()
	h := assemble(o, s, staging)
	h.board.started, h.board.totals.lastConfirm = started, started
	// The first tick makes recovery's findings durable before any append.
	if err := h.Tick(); err != nil {
		staging.free()
		return nil, errors.Join(err, s.Abandon())
	}
	return h, nil
}

// assemble gives each part those before it that it may use.
func assemble(o Options, s *store.Store, staging *staging) *Hub {
	h, clock, queue := &Hub{options: o, store: s}, o.Machine.Clock, &confirmQueue{room: make(chan struct{}, 1)}
	defaults := DefaultOptions()
	h.delivery = delivery.New(delivery.Options{
		WindowChunks: o.WindowChunks, WindowBytes: o.WindowBytes, Timeout: o.RedeliverAfter, Now: clock.Elapsed,
		WindowGrows: o.WindowChunks == defaults.WindowChunks && o.WindowBytes == defaults.WindowBytes,
		OnCut: func(size int, lasted, pause time.Duration) {
			h.board.cutShort.Add(1, "chunk_bytes", size, "wasted", lasted.Round(time.Second), "such_chunks_wait", pause.Round(time.Second))
		},
	})
	h.gate.delivery = h.delivery
	h.levels = newLevels(&h.options, s, h.delivery)
	h.board = newBoard(&h.options, s, h.levels)
	h.writer = &writer{store: s, machine: o.Machine, board: h.board, staging: staging, confirms: queue}
	h.confirmations = &confirmations{
		writer: h.writer, store: s, clock: clock, board: h.board, levels: h.levels, delivery: h.delivery, queue: queue, work: staging.filled,
	}
	h.intake = &intake{
		options: &h.options, writer: h.writer, store: s, clock: clock, board: h.board, levels: h.levels, delivery: h.delivery,
		confirmations: h.confirmations, staging: staging,
	}
	h.operator = operator{writer: h.writer, store: s, levels: h.levels, delivery: h.delivery}
	h.walker = &walker{writer: h.writer, store: s, clock: clock}
	h.pusher, h.taker = &pusher{outlet: newOutlet(h.writer)}, newOutlet(h.writer)
	return h
}

// Close answers what is still staged, makes everything durable and frees the folder. Call it after
// Run and Push have returned. After a disk error, which Run has reported, it writes nothing.
func (h *Hub) Close() error {
	w := h.writer
	w.stopAccepting(Busy)
	// Before the writer's lock is taken: a cursor that holds its outlet's lock may be waiting for that one.
	h.pusher.outlet.close()
	h.taker.close()
	w.Lock()
	defer w.Unlock()
	if errors.Is(w.failure, errStopped) {
		return nil
	}
	reported := w.failure != nil
	err := h.intake.commitAll()
	w.failure = errStopped
	w.staging.free()
	switch {
	case err == nil:
		return explain(w.machine.Disk, h.store.Close())
	case reported:
		err = nil
	}
	return errors.Join(err, h.store.Abandon())
}
