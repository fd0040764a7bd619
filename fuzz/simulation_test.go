// The simulation: the real hub on a simulated machine, driven by a seeded workload, run after run.

package fuzz

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// coverage counts what runs have been through, by name.
type coverage map[string]int

// Handle counts log messages, which is how merges and torn writes show from outside.
func (c coverage) Handle(_ context.Context, r slog.Record) error { c[r.Message]++; return nil }
func (c coverage) Enabled(context.Context, slog.Level) bool      { return true }
func (c coverage) WithAttrs([]slog.Attr) slog.Handler            { return c }
func (c coverage) WithGroup(string) slog.Handler                 { return c }

type simulation struct {
	model
	random *rand.Rand
	disk   *sim.Disk
	clock  sim.Clock
	hub    *hub.Hub
	seen   coverage

	// confirmPct is how keen the consumer is, and stragglerPct how many ids it never confirms.
	confirmPct, stragglerPct int
	chunkBytesMax            int
	sent                     []hub.Chunk
	pendingAtStart           int64
	failsReads               bool
	leasedUntil              map[uint64]time.Duration
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func newSimulation(seed, diskSeed uint64, seen coverage) *simulation {
	r := rand.New(rand.NewPCG(seed, 1))
	s := &simulation{
		random: r, disk: sim.New(diskSeed), seen: seen, clock: sim.Clock{Wall: pick[int64](r, 0, 1.8e18)},
		confirmPct: pick(r, 0, 10, 60, 100), stragglerPct: pick(r, 0, 5, 20), chunkBytesMax: pick(r, 40, 900, 3000, 3000),
		model:      model{options: simhub.SmallOptions(), acked: map[hub.ID]confirmation{}, everConfirmed: map[hub.ID]bool{}, mayBeTwice: map[hub.ID]bool{}},
		failsReads: r.IntN(2) == 0,
	}
	o := &s.options
	o.OnFull, o.TTL = pick(r, hub.Evict, hub.Reject), pick(r, 0, 0, 20*time.Second, 3*time.Minute)
	o.AckSlots, o.AckTTL = pick(r, 5, 64, 2100), pick(r, 0, 10*time.Second, time.Hour, time.Hour)
	o.WindowChunks, o.RedeliverAfter = pick(r, 1, 16), 2*time.Second
	s.disk.LeavesStalePages = seed%2 == 0
	if seed%3 == 0 {
		o.SmallestChunkBytes = 64 // a segment then has more than one group
	}
	o.Log, o.Machine = slog.New(seen), s.disk.Machine(&s.clock)
	return s
}

// attempt turns a violation, or a panic in the store, into an error.
func attempt(run func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case violation:
			err = errors.New(string(p))
		default:
			err = fmt.Errorf("%v\n%s", p, debug.Stack())
		}
	}()
	run()
	return nil
}

// openAndWork opens the hub and runs it for some steps. It returns early with the error that stopped it.
func (s *simulation) openAndWork(steps int) error {
	if err := s.open(); err != nil {
		return err
	}
	return s.work(steps)
}

func (s *simulation) open() (err error) {
	s.clock.Running = time.Duration(s.random.IntN(1000)) * time.Hour // each boot has a zero of its own
	s.changeReadFaults(2)
	s.hub, err = hub.Open(s.options)
	if failedRead(err) {
		s.seen["a start failed on a read"]++
		if s.random.IntN(2) == 0 {
			s.disk.MendBlocks()
		}
	}
	if err != nil {
		return err
	}
	s.disk.WithSoundReads(func() { s.audit(s.hub, true) })
	s.leasedUntil = map[uint64]time.Duration{}
	status := s.hub.Status()
	s.pendingAtStart = status.PendingChunks + int64(status.Evicted+status.Expired)
	s.hub.SetConsumer(true)
	return nil
}

func (s *simulation) work(steps int) (err error) {
	for range steps {
		s.changeReadFaults(4)
		switch n := s.random.IntN(100); {
		case n < 66:
			err = s.commit()
		case n < 80:
			err = s.tick()
		case n < 85:
			err = s.deliver()
		case n < 90:
			err = s.take()
		case n < 92:
			err = s.drop()
		case n < 94:
			s.pull()
		case n < 96:
			s.disk.WithSoundReads(s.snapshot)
		case n < 98:
			s.clock.Wall += pick[int64](s.random, -1, 1) * int64(s.random.IntN(20*365)) * int64(24*time.Hour)
			s.clock.Wall = min(max(s.clock.Wall, -1e18), 4e18)
		default:
			s.disk.DropCaches()
		}
		if failedRead(err) {
			violate("a failed read stopped the hub: %v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// end closes the hub. That is a clean stop unless the disk has been killed or has failed.
func (s *simulation) end() (err error) {
	if s.hub != nil {
		err = s.hub.Close()
		s.hub = nil
	}
	return err
}

func (s *simulation) commit() error {
	s.wallNs = s.clock.Wall
	var answer *hub.Confirmation
	var durable func(hub.Confirmation, error)
	if s.random.IntN(4) == 0 {
		durable = func(c hub.Confirmation, err error) {
			if err == nil {
				answer = &c
			}
		}
	}
	ids := s.toConfirm()
	s.hub.Confirm(ids, durable)
	confirmed := s.confirm(ids)

	var answers simhub.Receipts
	var puts []hub.Chunk
	stage := func(count int) {
		puts = append(puts, s.put(count, &answers)...)
	}
	stage(s.random.IntN(12))
	if len(answers) > 0 {
		violate("promise 1: a put was answered before its commit: %+v", answers[0])
	}
	// More may come during the syncs, which must not answer for it.
	latecomers := pick(s.random, 0, 0, 1, 3)
	s.disk.BeforeSync = func(name string) {
		if _, isSegment := cell.SegmentNumber(name); isSegment && latecomers > 0 {
			latecomers--
			stage(1 + s.random.IntN(4))
		}
	}
	before := s.hub.Status()
	err := s.hub.Commit()
	s.disk.BeforeSync = nil
	if len(answers) < len(puts) {
		err = s.hub.Commit()
	}
	if len(answers) != len(puts) {
		violate("%d puts got %d answers", len(puts), len(answers))
	}
	after := s.hub.Status()
	if after.ReadErrors > before.ReadErrors {
		s.allowForFailedReads(ids, puts)
		answer = nil
	}
	var superseded []*stored
	for i, r := range answers {
		if old := s.answered(puts[i], r, before, after); old != nil {
			superseded = append(superseded, old)
		}
	}
	if err == nil {
		s.check()
	}
	if err == nil && slices.ContainsFunc(superseded, func(c *stored) bool { return c.fate == mustBePending }) {
		violate("promise 4: a pending id was not called a duplicate")
	}
	if answer != nil {
		if *answer != (hub.Confirmation{Confirmed: confirmed, Unknown: len(ids) - confirmed}) {
			violate("%d of %d ids were pending, and the answer is %+v", confirmed, len(ids), *answer)
		}
		s.flushed()
	}
	return err
}

// put stages chunks one by one, or as a batch.
func (s *simulation) put(count int, to *simhub.Receipts) (puts []hub.Chunk) {
	var batch []hub.BatchChunk
	asBatch := s.random.IntN(2) == 0
	for range count {
		put := s.nextPut()
		puts = append(puts, put)
		if asBatch {
			batch = append(batch, hub.BatchChunk{ID: put.ID, Payload: put.Payload})
		} else {
			s.hub.Put(put.ID, put.Payload, to)
		}
	}
	if batch != nil {
		s.seen["a batch"]++
		if err := s.hub.PutBatch(batch, to); err != nil {
			violate("a sound batch was refused: %v", err)
		}
	}
	return puts
}

// check audits the hub and its counts.
func (s *simulation) check() {
	s.disk.WithSoundReads(func() { s.audit(s.hub, false) })
	t := s.hub.Status()
	if s.pendingAtStart+int64(t.Stored) != t.PendingChunks+int64(t.Confirmed+t.Evicted+t.Expired+t.Corrupt+t.Dropped) {
		violate("the counts do not add up from %d: %+v", s.pendingAtStart, t)
	}
}

func (s *simulation) toConfirm() (ids []hub.ID) {
	if s.random.IntN(2) == 0 {
		return nil
	}
	for _, c := range s.chunks {
		if len(ids) < 20 && int(binary.BigEndian.Uint32(c.ID[12:])*2654435761>>8)%100 >= s.stragglerPct && s.random.IntN(100) < s.confirmPct {
			ids = append(ids, c.ID)
		}
	}
	return append(ids, hub.ID{0xff})
}

// nextPut is mostly a new id, which is a counter, and sometimes an earlier one.
func (s *simulation) nextPut() hub.Chunk {
	var put hub.Chunk
	binary.BigEndian.PutUint32(put.ID[12:], uint32(len(s.sent)))
	if len(s.sent) > 0 && s.random.IntN(4) == 0 {
		reach := min(pick(s.random, 12, 400), len(s.sent))
		put = s.sent[len(s.sent)-1-s.random.IntN(reach)]
	}
	if put.Payload == nil || s.random.IntN(2) == 0 {
		put.Payload = s.payload()
	}
	s.sent = append(s.sent, put)
	return put
}

func (s *simulation) payload() []byte {
	size := 1 + s.random.IntN(s.chunkBytesMax)
	switch s.random.IntN(30) {
	case 0:
		size = simhub.MaxChunkBytes - s.random.IntN(9)
	case 1: // real records, to see whether they pass for records again
		if segment := s.disk.Contents(cell.SegmentFile(s.random.IntN(32))); len(segment) == simhub.SegmentBytes {
			return segment[simhub.DataOffset:][:size]
		}
	case 2:
		return make([]byte, size)
	}
	payload := make([]byte, 0, size+8)
	for len(payload) < size {
		payload = binary.LittleEndian.AppendUint64(payload, s.random.Uint64())
	}
	return payload[:size]
}

func (s *simulation) tick() error {
	passed := pick(s.random, 500*time.Millisecond, 500*time.Millisecond, 4*time.Second, 70*time.Second)
	s.clock.Advance(passed)
	s.now += passed
	if err := s.hub.Tick(); err != nil {
		return err
	}
	s.check()
	s.flushed()
	if t := s.hub.Status(); s.options.TTL > 0 && t.OldestPendingAge >= s.options.TTL && t.ReadErrors == 0 {
		violate("a chunk of age %v has not expired", t.OldestPendingAge)
	}
	return nil
}

func (s *simulation) snapshot() {
	var sinceMs int64
	if len(s.chunks) > 0 {
		sinceMs = pick(s.random, s.chunks...).ArrivalNs/1e6 - pick[int64](s.random, 0, 1)
	}
	var want, got []uint64
	for _, c := range s.chunks {
		if c.ArrivalNs/1e6 <= sinceMs {
			want = nil // a reader may have come as far as this chunk
		} else if c.fate == mustBePending {
			want = append(want, c.Seq)
		}
	}
	for chunk, err := range s.hub.Snapshot(sinceMs) {
		if err != nil {
			violate("snapshot: %v", err)
		}
		got = append(got, chunk.Seq)
	}
	if s.wentBack || s.clock.Wall < s.lastNs-int64(day) { // it may then begin early
		got = got[max(len(got)-len(want), 0):]
	}
	if !slices.Equal(got, want) {
		violate("the snapshot since %d has seqs %v, not %v", sinceMs, got, want)
	}
	s.closedMs = s.lastNs / 1e6
}

// verify runs the checker that ships. A crash must cost no chunk, and a clean stop leave no fault.
func (s *simulation) verify(clean bool) {
	report, err := hub.Check(hub.CheckOptions{Payloads: true, Machine: s.options.Machine})
	if err != nil && s.lastSeq > 0 {
		violate("verify: %v", err)
	}
	for _, fault := range report.Faults {
		if clean || fault.Loss.Count > 0 {
			violate("verify, with a clean stop %v: %+v", clean, fault)
		}
	}
}
