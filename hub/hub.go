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
	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

var errStopped = errors.New("the hub is stopping")

// ErrNoRing is wrapped by the error for a folder that has no ring, where none may be created.
var ErrNoRing = segment.ErrNoRing

// Hub is an open data folder and the rules that govern it. Its methods are safe for concurrent use.
type Hub struct {
	options    Options
	log        *slog.Logger
	disk       vfs.Disk
	clock      vfs.Clock
	started    time.Duration
	instanceID ID

	staging   *staging
	confirms  confirmQueue
	delivery  *delivery.Delivery
	gate      subscriberGate
	counts    counts
	published published
	// stepping times the writer's current step, or the part of it since the last sync, for Status.Stalled.
	stepping stopwatch
	// offDisk times how long the writer has been between steps, or in its callers' callbacks.
	offDisk stopwatch

	pusher, taker outlet
	// pushing guards pushBuffer.
	pushing    sync.Mutex
	pushBuffer []byte

	// writing guards all that follows, but for the methods of store that any goroutine may call.
	writing sync.Mutex
	store   *store.Store
	// written waits for a sync to begin, and syncing for one to end. Both are empty between steps.
	written, syncing unanswered
	// confirming is the confirmation that is being applied. waiting holds those that have been, and whose
	// senders want to hear when they are durable.
	confirming confirmRequest
	waiting    []confirmRequest
	// nowMs is the running time at the start of the step.
	nowMs       int64
	levels      levels
	totals      totals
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
	h := newHub(o)
	var err error
	h.store, err = store.Open(store.Options{
		Sizes: o.sizes(), Machine: h.options.Machine, Log: h.log, MustExist: o.RequireRing, AckSlots: o.AckSlots, AckTTL: o.AckTTL,
		BeforeAllocating: h.checkRoomFor,
		UsedSegmentsMax:  func(segments int) int { return newLevels(o, segments).fullAt(o.OnFull) },
	})
	if errors.Is(err, ErrNoRing) {
		return nil, fmt.Errorf("%w, and --require-ring is set: mount its disk, or create a ring with `slimhub init`", err)
	} else if err != nil {
		return nil, explain(h.disk, err)
	}
	usage := h.store.Usage()
	h.levels = newLevels(o, usage.Segments)
	h.pusher.open(h)
	h.taker.open(h)
	h.staging, err = newStaging(o.maxBatchBytes(), usage.SegmentBytes, h.clock)
	if err != nil {
		return nil, errors.Join(err, h.store.Abandon())
	}
	h.warnIfInMemory()
	// The first tick makes recovery's findings durable before any append.
	if err := h.Tick(); err != nil {
		h.staging.free()
		return nil, errors.Join(err, h.store.Abandon())
	}
	return h, nil
}

func newHub(o Options) *Hub {
	if o.Machine == nil {
		o.Machine = vfs.Real(o.Dir)
	}
	h := &Hub{options: o, log: cmp.Or(o.Log, slog.Default()), disk: o.Machine.Disk, clock: o.Machine.Clock}
	h.started = h.clock.Elapsed()
	_, _ = rand.Read(h.instanceID[:]) // never fails
	h.lastConfirm = h.started
	h.delivery = delivery.New(delivery.Options{WindowChunks: o.WindowChunks, WindowBytes: o.WindowBytes, Timeout: o.RedeliverAfter, Now: h.clock.Elapsed})
	h.gate.delivery = h.delivery
	h.confirms.room, h.published.levelChanged = make(chan struct{}, 1), make(chan struct{}, 1)
	h.counts.logTo(h.log)
	return h
}

// explain adds the way out to an error of the disk, where the operator has one.
func explain(disk vfs.Disk, err error) error {
	switch {
	case errors.Is(err, ErrFileSystemFull):
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %w: free some space and start again; every ACKed chunk is kept", ErrFileSystemFull, err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("cannot write to %s: %w. Under systemd, name the folder in the unit's ReadWritePaths=; otherwise see how its disk is mounted", disk.Path(""), err)
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("cannot use %s: %w. The folder and its files must belong to the hub's user", disk.Path(""), err)
	}
	return err
}

// step runs one of the writer's steps, unless the hub has failed. An error from it stops the hub for
// good. The caller holds h.writing.
func (h *Hub) step(do func() error) error {
	if h.failure != nil {
		return h.failure
	}
	h.stepping.begin(h.clock.Elapsed())
	h.offDisk.end()
	defer func() {
		h.stepping.end()
		h.offDisk.begin(h.clock.Elapsed())
	}()
	h.nowMs = h.store.ReadClocks()
	if err := do(); err != nil {
		h.failure = explain(h.disk, err)
		h.stopAccepting(IO)
	}
	h.publish()
	return h.failure
}

// request runs a step for a caller from outside the writer. A failed read is that caller's error, and
// does not stop the hub.
func (h *Hub) request(do func() error) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	var unreadable error
	err := h.step(func() error {
		err := do()
		if vfs.Unreadable(err) {
			unreadable, err = err, nil
		}
		return err
	})
	return cmp.Or(err, unreadable)
}

func (h *Hub) stopAccepting(reason Refusal) {
	h.confirms.close(reason)
	h.staging.close(reason)
}

// Close answers what is still staged, makes everything durable and frees the folder. Call it after
// Run and Push have returned. After a disk error, which Run has reported, it writes nothing.
func (h *Hub) Close() error {
	h.stopAccepting(Busy)
	// Before h.writing is taken: a cursor that holds its outlet's lock may be waiting for that one.
	h.pusher.close()
	h.taker.close()
	h.writing.Lock()
	defer h.writing.Unlock()
	if errors.Is(h.failure, errStopped) {
		return nil
	}
	reported := h.failure != nil
	err := h.commitAll()
	h.failure = errStopped
	h.staging.free()
	switch {
	case err == nil:
		return explain(h.disk, h.store.Close())
	case reported:
		err = nil
	}
	return errors.Join(err, h.store.Abandon())
}
