package stream

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/testing/pieces"
)

func TestALogIsWrittenOnceHoweverItIsCutAndShuffled(t *testing.T) {
	texts := []string{"one\ntwo\nthree\n", "", "four\n", "five\nsix\n", "seven\n"}
	for seed := range uint64(60) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
		all := slices.Concat(pieces.Epochs("log", 1+random.IntN(9), texts...), pieces.Epochs("log", 1+random.IntN(9), texts...))
		for range 2 { // the second time, all are repeats
			for _, i := range random.Perm(len(all)) {
				if r.deliver(all[i]); random.IntN(8) == 0 {
					r.start()
				}
			}
			r.wantFile("log", strings.Join(texts, ""))
			r.wantReport()
		}
		spool, err := r.store.Spool.List()
		if items := r.Report(r.report.Tell); len(r.state.Runs["log"]) != 1 || len(spool) > 0 || err != nil || items[0].DoneBytes != 34 {
			t.Fatalf("seed %d: %d runs and the spool %q are left, and the status is %v", seed, len(r.state.Runs["log"]), spool, items)
		}
	}
}

func TestWhatIsLostOfALogIsToldAndTheRestGoesOn(t *testing.T) {
	all := pieces.Epochs("log", 2, "a\nb\nc\n", "d\ne\n", "f\n")
	for name, c := range map[string]struct {
		lost       []int
		want, told string
	}{
		"its beginning":       {[]int{0}, "b\nc\nd\ne\nf\n", "2 bytes from byte 0 are lost"},
		"a piece":             {[]int{1}, "a\nc\nd\ne\nf\n", "2 bytes from byte 2 are lost"},
		"the end of an epoch": {[]int{2}, "a\nb\nd\ne\nf\n", "2 bytes from byte 4 are lost"},
		"a whole epoch":       {[]int{3, 4}, "a\nb\nc\nf\n", "4 bytes from byte 0 are lost"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for i, piece := range all {
				if !slices.Contains(c.lost, i) {
					r.deliver(piece)
				}
			}
			r.scan(onlyHubA)
			r.wantReport(fmt.Sprint(2*len(c.lost), " bytes have not come"))
			r.scan(everyHub)
			r.wantFile("log", c.want)
			r.wantReport(c.told)
			r.deliver(all...)
			r.wantFile("log", c.want)
			r.wantReport("came after they were reported lost")
		})
	}
}

func TestAGapThatTheFollowerWillFillIsNeverGivenUp(t *testing.T) {
	r, all := newRig(t), pieces.Epochs("log", 2, "a\nb\nc\n")
	r.GiveUpAfter, all[2].AckedBelow = 0, all[1].AckedBelow
	r.deliver(all[0], all[2])
	r.scan(everyHub)
	r.deliver(all[1])
	r.wantFile("log", "a\nb\nc\n")
	r.wantReport()
}

func TestWhatTheFollowerKnowsOfALossIsPassedOn(t *testing.T) {
	r, all := newRig(t), pieces.Epochs("log", 9, "a\n", "", "b\n")
	all[1].LostBytes, all[1].Flags = 7, format.MoreLost
	r.deliver(all...)
	r.wantReport("rotation destroyed 7 bytes", "may follow a gap")

	afresh := pieces.Epochs("log", 9, "c\n")[0] // with its clock at 1970, too
	afresh.Counter, afresh.Run = 2, format.RunID{2}
	r.deliver(afresh)
	r.scan(everyHub)
	r.wantFile("log", "a\nb\nc\n")
	r.wantReport("a follower with a new state")
}

func TestAKillRepeatsLittleToAPipeHoweverLargeTheBatch(t *testing.T) {
	r := newRig(t)
	file, err := r.disk.Top().Open("output", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(t, err)
	output, err := NewSingle(r.state, r.store, "log", file)
	must(t, err)
	r.Options.Output, r.folder = output, nil
	must(t, r.accept("hub-a", pieces.Epochs("log", 60_000, strings.Repeat("a line\n", 1<<20))...))
	var committed State
	must(t, r.store.ReadCommitted(&committed))
	if repeated := 7<<20 - committed.Runs["log"][0].Offset; repeated > commitEveryBytes {
		t.Errorf("%d bytes would come again", repeated)
	}
}

func TestAFullSpoolLeavesEarlyPiecesOnTheHubAndLosesNone(t *testing.T) {
	var texts []string
	for i := range 9 {
		texts = append(texts, strings.Repeat(fmt.Sprint(i), 60_000)+"\n")
	}
	for _, all := range [][]format.Piece{pieces.Epochs("log", len(texts[0]), strings.Join(texts, "")), lines("log", 1, texts...)} {
		r := newRig(t)
		r.SpoolBytesMax = 4 * slotBytes
		offer := func(batch []format.Piece) (left []format.Piece) {
			for _, piece := range batch {
				if err := r.accept("hub-a", piece); errors.Is(err, ErrSpoolFull) {
					left = append(left, piece)
				} else {
					must(t, err)
				}
			}
			r.commit()
			return left
		}
		left := offer(slices.Concat(all[8:], all[1:8])) // the last says that all were ACKed, and the first never comes
		if len(left) < 4 || r.WantsRefused() || len(offer(lines("other", 1, "in its turn\n"))) > 0 {
			t.Fatalf("%d pieces were left on the hub, or another stream was", len(left))
		}
		if r.scan(everyHub); !r.WantsRefused() || len(offer(left)) > 0 {
			t.Fatal("the pieces on the hub are not taken in their turn")
		}
		r.wantFile("log", strings.Join(texts[1:], ""))
		r.wantReport("60001 bytes from byte 0 are lost")
	}
}
