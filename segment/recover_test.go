package segment

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/internal/vfs/sim"
)

// Four payloads fill a segment of 16 KiB.
const (
	testSegmentBytes = 16 * kib
	testPayloadBytes = 1900
)

// bench is a ring on a simulated disk. Chunk n has the id {n}, and bytes of the value n.
type bench struct {
	*Ring
	t       *testing.T
	sim     *sim.Disk
	options Options
	logs    bytes.Buffer
	// lost holds the damaged chunks that were reported: by number, or as zero where the id is unknown.
	lost []int
}

// newBench holds chunks 1 to 4 in segment 0, 5 to 8 in segment 1, and 9 and 10 in the open segment 2.
// All is flushed, and chunk 1 is settled.
func newBench(t *testing.T) *bench {
	b := &bench{t: t, sim: sim.New(1)}
	b.options = Options{
		Sizes:   Sizes{CapacityBytes: segmentsMin * testSegmentBytes, SegmentBytes: testSegmentBytes, MaxChunkBytes: testPayloadBytes},
		Machine: b.sim.Machine(&sim.Clock{}), Log: slog.New(slog.NewTextHandler(&b.logs, nil)),
		BeforeAllocating: func(int64) error { return nil },
		OnDamage: func(f Fault) {
			b.lost = append(b.lost, 0)
			if f.ID != nil {
				b.lost[len(b.lost)-1] = int(f.ID[0])
			}
		},
	}
	b.must(b.start())
	b.store(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	b.settle(1)
	b.must(b.Flush())
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%v\n%s", err, &b.logs)
	}
}

func (b *bench) start() (err error) {
	b.Ring, _, err = Open(b.options)
	if err != nil {
		return err
	}
	if _, err := b.Load(func([]ID, uint32) {}); err != nil {
		return errors.Join(err, b.Abandon())
	}
	return b.Flush()
}

// crash forgets all that was not synced.
func (b *bench) crash() {
	b.must(b.Abandon())
	b.sim.CutPowerKeepingNothing()
}

func (b *bench) store(numbers ...int) {
	for _, n := range numbers {
		payload := bytes.Repeat([]byte{byte(n)}, testPayloadBytes)
		if !b.Fits(len(payload)) {
			b.must(b.Flush())
			b.must(b.Roll())
		}
		_, _, err := b.Append(ID{byte(n)}, payload, Checksum(payload))
		b.must(err)
	}
	b.must(b.Sync())
}

func (b *bench) settle(numbers ...int) {
	b.each(func(e Entry) {
		if slices.Contains(numbers, int(e.ID[0])) {
			b.Settle(e)
		}
	})
}

// each visits the pending chunks whose bytes are right, and salvages on the way as a hub would.
func (b *bench) each(visit func(Entry)) {
	reader, payload := b.NewReader(), make([]byte, testPayloadBytes)
	for after := uint64(0); ; {
		e, ok, err := reader.Next(after)
		if ok {
			_, err = reader.Read(e, payload)
		}
		if damage, is := errors.AsType[*Damage](err); is {
			_, err := b.Salvage(damage)
			b.must(err)
			continue
		}
		b.must(err)
		if !ok {
			return
		}
		if bytes.Count(payload, e.ID[:1]) != len(payload) {
			b.t.Fatalf("chunk %d has other bytes", e.ID[0])
		}
		visit(e)
		after = e.Seq
	}
}

func (b *bench) pending() (numbers []int) {
	b.each(func(e Entry) { numbers = append(numbers, int(e.ID[0])) })
	return numbers
}

func (b *bench) edit(name string, change func(contents []byte)) {
	contents := b.sim.Contents(name)
	change(contents)
	b.sim.Replace(name, contents)
}

func (b *bench) flip(name string, offsets ...int) {
	b.edit(name, func(contents []byte) {
		for _, offset := range offsets {
			contents[offset] ^= 1
		}
	})
}

// recordAt is the offset of a segment's nth record, from 0.
func (b *bench) recordAt(n int) int { return int(b.dataOffset) + n*int(recordBytes(testPayloadBytes)) }

func (b *bench) folder() map[string]string {
	names, _ := b.sim.List()
	files := map[string]string{}
	for _, name := range names {
		files[name] = string(b.sim.Contents(name))
	}
	return files
}

// mergeAndCrash leaves chunks 2 and 5 to be merged, and dies at the nth change that the merge makes.
func (b *bench) mergeAndCrash(nth int) {
	b.settle(3, 4, 6, 7, 8)
	b.must(b.Flush())
	b.sim.FailChange(nth, sim.ErrKilled)
	if _, err := b.Merge(); (err != nil) != (nth > 0) {
		b.t.Fatalf("the merge: %v", err)
	}
	b.crash()
}

var (
	segment0, segment1, segment2, segment3 = cell.SegmentFile(0), cell.SegmentFile(1), cell.SegmentFile(2), cell.SegmentFile(3)

	allPending = []int{2, 3, 4, 5, 6, 7, 8, 9, 10}
)

// recoveryCases follows the table in docs/internals/format.md. Each harm ends the ring's run.
var recoveryCases = map[string]struct {
	harm          func(*bench)
	pending, lost []int
	// logged is a part of the log, and refused a part of the error of a start that must change nothing.
	logged, refused string
}{
	"sound records past the synced point": {
		harm:    func(b *bench) { b.store(11, 12); b.crash() },
		pending: append(allPending[:9:9], 11, 12),
	},
	"a bad record past the synced point": {
		harm:    func(b *bench) { b.store(11, 12); b.crash(); b.flip(segment2, b.recordAt(2)+100) },
		pending: append(allPending[:9:9], 12), logged: "dropped a torn write",
	},
	"a bad payload before the synced point": {
		harm:    func(b *bench) { b.crash(); b.flip(segment2, b.recordAt(0)+100) },
		pending: []int{2, 3, 4, 5, 6, 7, 8, 10}, lost: []int{9}, logged: "offset=8192 chunks=1 first_seq=9 last_seq=9 ids=09000000",
	},
	"a bad record header in a sealed segment": {
		harm:    func(b *bench) { b.crash(); b.flip(segment1, b.recordAt(1)) },
		pending: []int{2, 3, 4, 5, 7, 8, 9, 10}, lost: []int{6},
	},
	"a bad record that is settled": {
		harm:    func(b *bench) { b.crash(); b.flip(segment0, b.recordAt(0)+100) },
		pending: allPending,
	},
	"the newest segment is sealed without its last record": {
		harm: func(b *bench) {
			b.store(11, 12)
			b.must(b.seal())
			b.crash()
			b.edit(segment2, func(contents []byte) { clear(contents[b.recordAt(3):]) })
		},
		pending: append(allPending[:9:9], 11),
	},
	"a damaged directory": {
		harm:    func(b *bench) { b.crash(); b.flip(segment1, directoryOffset+entryBytes) },
		pending: allPending, logged: "rebuilt a damaged directory",
	},
	"one header copy is bad": {
		harm:    func(b *bench) { b.crash(); b.flip(segment1, 50) },
		pending: allPending, logged: "sound_copies=1",
	},
	"both header copies are bad": {
		harm:    func(b *bench) { b.crash(); b.flip(segment1, 50, cell.SectorBytes+50) },
		pending: allPending, logged: "sound_copies=0",
	},
	"a file is zeroed": {
		harm:    func(b *bench) { b.crash(); b.edit(segment1, func(contents []byte) { clear(contents) }) },
		pending: []int{2, 3, 4, 9, 10}, lost: []int{0, 0, 0, 0},
	},
	"a file is cut short": {
		harm:    func(b *bench) { b.crash(); b.sim.Replace(segment1, b.sim.Contents(segment1)[:b.recordAt(2)+9]) },
		pending: []int{2, 3, 4, 5, 6, 9, 10}, lost: []int{7, 8}, logged: "cut short",
	},
	"a file is missing": {
		harm:    func(b *bench) { b.crash(); b.sim.Replace(segment2, nil) },
		pending: allPending[:7], lost: []int{0, 0}, logged: "missing",
	},
	"a merged segment whose sources are still pending": {
		harm:    func(b *bench) { b.mergeAndCrash(0) },
		pending: []int{2, 5, 9, 10},
	},
	"a merge with no header yet": {
		harm:    func(b *bench) { b.mergeAndCrash(4) },
		pending: []int{2, 5, 9, 10},
	},
	"a checkpoint that is old": {
		harm: func(b *bench) {
			old := b.sim.Contents(cell.RingFile)
			b.settle(2, 9)
			b.must(b.Close())
			b.sim.Replace(cell.RingFile, old)
		},
		pending: allPending,
	},
	"a checkpoint of an older generation": {
		harm: func(b *bench) {
			b.settle(allPending...)
			for n := 11; b.open.number != 0; n++ { // a whole lap
				b.settle(n - 1)
				b.store(n)
			}
			b.crash()
		},
		pending: []int{129},
	},
	"the ring file is missing": {
		harm:    func(b *bench) { b.crash(); b.sim.Replace(cell.RingFile, nil) },
		pending: append([]int{1}, allPending...), logged: "rebuilding it from the segments",
	},
	"both copies of the state are damaged": {
		harm:    func(b *bench) { b.crash(); b.flip(cell.RingFile, 50, cell.BlockBytes+50) },
		pending: allPending, logged: "rebuilding it from the segments",
	},
	"creation was cut short": {
		harm: func(b *bench) {
			b.sim = sim.New(2)
			b.options.Machine = b.sim.Machine(&sim.Clock{})
			b.sim.FailChange(40, sim.ErrKilled)
			if b.start() == nil || b.sim.Contents(segment3) == nil {
				b.t.Fatal("the crash did not come among the segments")
			}
			b.sim.Restart()
			b.logs.Reset()
		},
		logged: "creating a ring",
	},
	"growth was cut short": {
		harm: func(b *bench) {
			b.must(b.Close())
			b.must(addSegments(b.sim, b.id, b.state.identity, segmentsMin, segmentsMin+2))
		},
		pending: allPending,
	},
	"a segment of another ring": {
		harm: func(b *bench) {
			b.crash()
			b.must(addSegments(b.sim, ID{7}, b.state.identity, 3, 4))
		},
		refused: segment3 + " belongs to ring 07",
	},
	"a foreign file": {
		harm:    func(b *bench) { b.crash(); b.sim.Replace("notes.txt", []byte("x")) },
		refused: `"notes.txt"`,
	},
	"an unknown version": {
		harm: func(b *bench) {
			b.crash()
			b.edit(segment1, func(contents []byte) {
				end := 40 + le.Uint32(contents[12:])
				le.PutUint32(contents[8:], cell.Version+1)
				le.PutUint64(contents[end:], xxhash.Sum64(contents[:end]))
			})
		},
		refused: segment1 + ": it has format version",
	},
	"no read succeeds": {
		harm:    func(b *bench) { b.crash(); b.sim.FailReads(0, sim.Forever) },
		refused: segment0 + ": input/output error, at offset 0",
	},
	"a checkpoint cannot be read": {
		harm:    func(b *bench) { b.crash(); b.sim.BreakBlock(cell.RingFile, int(b.checkpointPair(1).Offset)) },
		refused: "ring.slim: input/output error, at offset 16384",
	},
	"the newest segment cannot be read": {
		harm:    func(b *bench) { b.must(b.Close()); b.sim.BreakBlock(segment2, b.recordAt(1)) },
		refused: segment2 + ": input/output error, at offset 8192",
	},
}

func TestRecoveryCaseByCase(t *testing.T) {
	for name, c := range recoveryCases {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			c.harm(b)
			before := b.folder()
			err := b.start()
			if c.refused != "" {
				if err == nil || !strings.Contains(err.Error(), c.refused) || !maps.Equal(before, b.folder()) {
					t.Fatalf("the start changed the folder, or its error is %v", err)
				}
				return
			}
			b.must(err)
			if got := b.pending(); !slices.Equal(got, c.pending) || !slices.Equal(b.lost, c.lost) || !strings.Contains(b.logs.String(), c.logged) {
				t.Fatalf("pending %v and lost %v, want %v and %v\n%s", got, b.lost, c.pending, c.lost, &b.logs)
			}

			// The mended ring takes a chunk, keeps it through a crash, reports nothing twice, and checks clean.
			b.must(b.Flush())
			b.store(200)
			b.crash()
			b.must(b.start())
			if got := b.pending(); !slices.Equal(got, append(slices.Clone(c.pending), 200)) || !slices.Equal(b.lost, c.lost) {
				t.Fatalf("after a second crash: pending %v and lost %v", got, b.lost)
			}
			b.must(b.Close())
			report, err := Check(b.sim, true, func(int, int64) {})
			if err != nil || len(report.Faults) > 0 || len(b.folder()) != segmentsMin+1 {
				t.Errorf("%v, %+v, with %d files", err, report.Faults, len(b.folder()))
			}
		})
	}
}

func TestAnOutageAtAnyReadOfAStartLosesNothing(t *testing.T) {
	crashed := newBench(t)
	crashed.store(11)
	crashed.crash()
	for name, fail := range map[string]func(*sim.Disk, int, int){"reads": (*sim.Disk).FailReads, "opens": (*sim.Disk).FailOpens} {
		for _, length := range []int{2, sim.Forever} {
			succeed := 0
			for ; ; succeed++ {
				b := crashed
				disk := b.sim.Clone()
				b.options.Machine = disk.Machine(&sim.Clock{})
				fail(disk, succeed, length)
				err := b.start()
				if err == nil {
					break
				}
				if name == "reads" && !vfs.Unreadable(err) {
					t.Fatal(err)
				}
				disk.CutPower()
				b.must(b.start())
				if got := b.pending(); !slices.Equal(got, append(allPending[:9:9], 11)) || b.lost != nil {
					t.Fatalf("%d %s failed after %d: pending %v, lost %v", length, name, succeed, got, b.lost)
				}
			}
			if succeed < segmentsMin {
				t.Errorf("a start made only %d %s", succeed, name)
			}
		}
	}
}
