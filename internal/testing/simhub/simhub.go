// Package simhub drives a hub step by step, with no goroutines and no network, for the tests of the
// store. Chunks are numbered: chunk n has the id ID(n) and bytes that follow from n.
//
// Only tests import it, and it imports hub and the layers below. It has no lock: one goroutine drives it.
package simhub

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/sim"
)

const (
	// SegmentBytes is the least that a ring allows: 8 KiB of records, and at most 16 of them.
	SegmentBytes = 16 << 10
	// DataOffset is where such a segment's records start.
	DataOffset = 8192
	// MaxChunkBytes fills a segment to its last byte.
	MaxChunkBytes = SegmentBytes - DataOffset - 64
)

// SmallOptions describe the smallest ring, with no folder yet.
func SmallOptions() hub.Options {
	o := hub.DefaultOptions()
	o.CapacityBytes, o.SegmentBytes, o.MaxChunkBytes, o.AckSlots = 32*SegmentBytes, SegmentBytes, MaxChunkBytes, 64
	o.MinFreeBytes, o.Log = 0, slog.New(slog.DiscardHandler)
	return o
}

// Rig is a hub, its options for the next Open, and its machine.
type Rig struct {
	*hub.Hub
	Options hub.Options
	// Disk is nil on real files.
	Disk  *sim.Disk
	Clock sim.Clock
	Logs  bytes.Buffer
	t     testing.TB
}

// OnDisk returns a rig, not yet open, on a simulated disk.
func OnDisk(t testing.TB, disk *sim.Disk) *Rig {
	r := newRig(t)
	r.Disk, r.Options.Machine = disk, disk.Machine(&r.Clock)
	return r
}

// InDir returns a rig, not yet open, on real files. Its clock is simulated all the same.
func InDir(t testing.TB, dir string) *Rig {
	r := newRig(t)
	r.Options.Dir, r.Options.Machine = dir, vfs.Real(dir)
	r.Options.Machine.Clock = &r.Clock
	return r
}

func newRig(t testing.TB) *Rig {
	r := &Rig{t: t, Options: SmallOptions(), Clock: sim.Clock{Wall: 1.8e18}}
	r.Options.Log = slog.New(slog.NewTextHandler(&r.Logs, nil))
	t.Cleanup(func() {
		if r.Hub != nil {
			_ = r.Close() // the test may have broken the disk on purpose
		}
	})
	return r
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, &r.Logs)
	}
}

// Open starts the hub.
func (r *Rig) Open() *Rig {
	r.t.Helper()
	var err error
	r.Hub, err = hub.Open(r.Options)
	r.Must(err)
	return r
}

// Stop closes the hub in order.
func (r *Rig) Stop() {
	r.t.Helper()
	r.Must(r.Close())
	r.Hub = nil
}

// Kill ends the hub as SIGKILL would. It needs a simulated disk.
func (r *Rig) Kill() {
	r.Disk.Kill()
	_ = r.Close() // only frees memory now
	r.Hub = nil
	r.Disk.Restart()
}

// CutPower ends the hub, and forgets all that was not synced.
func (r *Rig) CutPower() {
	r.Kill()
	r.Disk.CutPowerKeepingNothing()
}

// Pass lets time go by, and runs the monitor.
func (r *Rig) Pass(d time.Duration) {
	r.t.Helper()
	r.Clock.Advance(d)
	r.Must(r.Tick())
}

// ID is the id of chunk n.
func ID(n int) (id hub.ID) {
	binary.BigEndian.PutUint64(id[8:], uint64(n))
	return id
}

// Number is the inverse of ID.
func Number(id hub.ID) int { return int(binary.BigEndian.Uint64(id[8:])) }

// Payload is the first size bytes of chunk n.
func Payload(n, size int) []byte {
	payload := make([]byte, size)
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], uint64(n))
	_, _ = rand.NewChaCha8(seed).Read(payload) // it cannot fail
	return payload
}

// Range is the numbers from first to last.
func Range(first, last int) (numbers []int) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// Receipts collects answers.
type Receipts []hub.Receipt

// Answer implements hub.Answerer.
func (r *Receipts) Answer(receipt hub.Receipt) { *r = append(*r, receipt) }

// AnswerBatch implements hub.BatchAnswerer.
func (r *Receipts) AnswerBatch(receipts []hub.Receipt) { *r = append(*r, receipts...) }

// Offer puts chunks and commits them together.
func (r *Rig) Offer(size int, numbers ...int) (answers Receipts, err error) {
	for _, n := range numbers {
		r.Put(ID(n), Payload(n, size), &answers)
	}
	err = r.Commit()
	return answers, err
}

// Send is Offer for chunks that must all be ACKed.
func (r *Rig) Send(size int, numbers ...int) Receipts {
	r.t.Helper()
	answers, err := r.Offer(size, numbers...)
	r.Must(err)
	if len(answers) != len(numbers) || slices.ContainsFunc(answers, func(a hub.Receipt) bool { return a.Refusal != "" }) {
		r.t.Fatalf("not all of %d chunks were ACKed: %+v", len(numbers), answers)
	}
	return answers
}

// Settle confirms chunks durably.
func (r *Rig) Settle(numbers ...int) (result hub.Confirmation) {
	r.t.Helper()
	ids := make([]hub.ID, len(numbers))
	for i, n := range numbers {
		ids[i] = ID(n)
	}
	r.Confirm(ids, func(c hub.Confirmation, _ error) { result = c })
	r.Must(r.Commit())
	return result
}

func (r *Rig) checked(chunk hub.Chunk) int {
	r.t.Helper()
	n := Number(chunk.ID)
	if chunk.ID != ID(n) || !bytes.Equal(chunk.Payload, Payload(n, len(chunk.Payload))) {
		r.t.Fatalf("seq %d, %x, has bytes that were never stored", chunk.Seq, chunk.ID)
	}
	return n
}

// Held reads every pending chunk, checks its bytes, and returns the numbers in order.
func (r *Rig) Held() (numbers []int) {
	r.t.Helper()
	for chunk, err := range r.Pending(0) {
		r.Must(err)
		numbers = append(numbers, r.checked(chunk))
	}
	return numbers
}

// Pushed is Held for the chunks that are due to be pushed now.
func (r *Rig) Pushed() (numbers []int) {
	r.t.Helper()
	for {
		sent, err := r.Deliver(func(chunk hub.Chunk) { numbers = append(numbers, r.checked(chunk)) })
		r.Must(err)
		if !sent {
			return numbers
		}
	}
}

// Expect fails the test unless got is want.
func (r *Rig) Expect(what string, got []int, want ...int) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s: got %v, want %v\n%s", what, got, want, &r.Logs)
	}
}

// Verify runs the checker that ships, on a stopped hub.
func (r *Rig) Verify() hub.Report {
	r.t.Helper()
	report, err := hub.Check(hub.CheckOptions{Payloads: true, Machine: r.Options.Machine})
	r.Must(err)
	return report
}
