// The epochs of a followed log. Each is a run whose numbers are those of format.Piece.Span: 0 for its beginning,
// then one for each byte, and a last one for its end. The end has no piece of its own: the next epoch tells it.

package stream

import (
	"context"
	"slices"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
)

// An epoch is what a run has if it is part of a followed log.
type epoch struct {
	// Sequel is as its pieces have it. Until one has come, Seen is false, and only Counter is known.
	format.Sequel
	Seen bool
	// Linked means that the epoch before it is known, so that it waits for that one and for no other.
	Linked bool
	// EndsAt is the number of its end, or 0 while that is not known.
	EndsAt uint64
	// The epochs from FoldedNs up to this one were written whole, with FoldedBytes, and have no run any more.
	FoldedNs    int64
	FoldedBytes uint64
}

// hasFolded reports whether r stands for the epoch with that start too.
func (r *run) hasFolded(counter uint32, startedNs int64) bool {
	return r.Log != nil && r.Log.Counter == counter && r.Log.FoldedNs != 0 && r.Log.FoldedNs <= startedNs && startedNs < r.StartedNs
}

// findEpoch returns the piece's run, or nil if all of its epoch has been written.
func (rc *Receiver) findEpoch(piece *format.Piece) *run {
	runs := rc.state.Runs[piece.Name]
	is := func(startedNs int64) func(*run) bool {
		return func(r *run) bool { return r.Log != nil && r.Log.Counter == piece.Counter && r.StartedNs == startedNs }
	}
	i := slices.IndexFunc(runs, func(r *run) bool {
		return r.Log != nil && (r.Log.Seen && r.ID == piece.Run || !r.Log.Seen && is(piece.StartedNs)(r))
	})
	var r *run
	switch {
	case i >= 0 && runs[i].Log.Seen:
		return runs[i]
	case i >= 0:
		r = runs[i]
	case slices.ContainsFunc(runs, func(r *run) bool { return r.hasFolded(piece.Counter, piece.StartedNs) }):
		return nil
	default:
		r = rc.newRun(piece)
		r.Log = &epoch{}
	}
	r.ID, r.Log.Sequel, r.Log.Seen = piece.Run, piece.Sequel, true
	if r.Begun || piece.PreviousNs == 0 {
		return r
	}
	r.Log.Linked, runs = true, rc.state.Runs[piece.Name]
	if i := slices.IndexFunc(runs, is(piece.PreviousNs)); i >= 0 {
		runs[i].endEpoch(piece.PreviousBytes)
	} else if !slices.ContainsFunc(runs, func(r *run) bool { return r.hasFolded(piece.Counter, piece.PreviousNs) }) {
		// None of it has come yet. It is one gap, which is late or lost like any other.
		previous := &run{StartedNs: piece.PreviousNs, Sender: piece.Counter, FirstSeen: time.Now(), Hubs: map[string]bool{}, Log: &epoch{}}
		previous.Log.Counter = piece.Counter
		previous.endEpoch(piece.PreviousBytes)
		rc.state.Runs[piece.Name] = slices.Insert(runs, slices.Index(runs, r), previous)
	}
	return r
}

// endEpoch notes the final length. The follower sends no more of the epoch, so what no hub has is lost.
func (r *run) endEpoch(bytes uint64) {
	if r.End != 0 {
		return
	}
	r.Log.EndsAt = max(bytes+1, r.CameOrLost.End())
	r.CameOrLost.Add(r.Log.EndsAt, r.Log.EndsAt+1)
	r.End, r.AckedBelow = format.Finished, r.Log.EndsAt
	r.noteGaps()
}

func (rc *Receiver) acceptLog(ctx context.Context, piece *format.Piece, hub string) error {
	r := rc.findEpoch(piece)
	if r == nil {
		return nil
	}
	r.Hubs[hub], r.LastSeen, rc.store.Changed = true, time.Now(), true
	r.AckedBelow = max(r.AckedBelow, piece.AckedBelow)
	from, to := piece.Span()
	if r.End != 0 && to > r.Log.EndsAt || r.Lost.Count(from, to) > 0 {
		if err := rc.setAside(r, piece); err != nil || r.End != 0 && to > r.Log.EndsAt {
			return err
		}
	}
	if from == 0 {
		r.CameOrLost.Add(0, 1)
	}
	if err := rc.drainStream(ctx, piece.Name); err != nil {
		return err
	}
	// dataFrom returns the piece's bytes from the one with that number on.
	dataFrom := func(number uint64) []byte { return piece.Data[number-1-piece.Offset:] }
	if r.Begun && max(from, 1) <= r.Next && r.Next < to && r.Lost.Count(r.Next, to) == 0 && !rc.stoppedAtEnd() && !rc.Output.Waits(piece.Name) {
		if err := rc.writeLog(r, piece.Name, dataFrom(r.Next)); err != nil {
			return err
		}
		r.CameOrLost.Add(from, r.Next)
	}
	if first := r.CameOrLost.FirstMissing(from); first < to {
		if err := rc.checkRoom(r, first); err != nil {
			return err
		}
		if err := rc.spool.saveBytes(r, first, dataFrom(first)); err != nil {
			return err
		}
		r.CameOrLost.Add(from, to)
	}
	r.noteGaps()
	return rc.drainStream(ctx, piece.Name)
}

// writeNextOfLog deals with the numbers from r.Next on that are alike.
func (rc *Receiver) writeNextOfLog(r *run, name string) (progress bool, err error) {
	if !r.CameOrLost.Has(r.Next) {
		return false, nil
	}
	rc.store.Changed = true
	if r.Next == 0 {
		rc.tellOfBeginning(r, name)
	}
	switch end := r.Lost.FirstMissing(r.Next); {
	case end > max(r.Next, 1):
		rc.store.Problem("%s has a gap: %d bytes from byte %d are lost", r.describe(name), end-1-r.Offset, r.Offset)
		r.Next, r.Offset = end, end-1
		return true, nil
	case r.Next == 0 || r.Next == r.Log.EndsAt:
		r.Next++
		return true, nil
	}
	if err := rc.Output.Check(name, format.Log); err != nil {
		return false, r.cannotBeWritten(name, err)
	}
	end := min(r.CameOrLost.FirstMissing(r.Next), r.Lost.FirstMember(r.Next))
	if r.End != 0 {
		end = min(end, r.Log.EndsAt)
	}
	data, err := rc.spool.loadBytes(r, r.Next, end)
	if err != nil {
		return false, err
	}
	return true, rc.writeLog(r, name, data)
}

func (rc *Receiver) writeLog(r *run, name string, data []byte) error {
	taken, err := rc.Output.Write(name, data)
	r.Next += uint64(taken)
	r.Offset = r.Next - 1
	rc.uncommittedBytes += taken
	return err
}

// tellOfBeginning passes on what the follower has said about the time before this epoch.
func (rc *Receiver) tellOfBeginning(r *run, name string) {
	if r.Log.LostBytes > 0 {
		rc.store.Problem("%s follows a gap: rotation destroyed %d bytes before they were read", r.describe(name), r.Log.LostBytes)
	}
	if r.Log.Flags&format.MoreLost != 0 {
		rc.store.Problem("%s may follow a gap: a file was truncated, deleted or damaged before its end was seen", r.describe(name))
	}
	runs := rc.state.Runs[name]
	if i := slices.Index(runs, r); i > 0 && runs[i-1].Log != nil && runs[i-1].Log.Counter != r.Log.Counter {
		rc.store.Problem("%s is from a follower with a new state, so lines may be repeated or missing: it lost its state, or two share the name", r.describe(name))
	}
}

// foldEpochs lets an epoch stand for those before it that were written whole. A log then has one run, however often it is rotated.
func (rc *Receiver) foldEpochs(name string) {
	runs := rc.state.Runs[name]
	for i := len(runs) - 1; i > 0; i-- {
		previous, r := runs[i-1], runs[i]
		if r.Log == nil || previous.Log == nil || !r.Begun || previous.End == 0 || !previous.written() || len(previous.Lost) > 0 || previous.Log.Counter != r.Log.Counter {
			continue
		}
		if r.Log.PreviousNs == previous.StartedNs {
			r.Log.FoldedNs, r.Log.PreviousNs = previous.StartedNs, previous.Log.PreviousNs
			if previous.Log.FoldedNs != 0 {
				r.Log.FoldedNs = previous.Log.FoldedNs
			}
			r.Log.FoldedBytes += previous.Log.FoldedBytes + previous.Offset
			runs = slices.Delete(runs, i-1, i)
			rc.state.Runs[name] = runs
		}
	}
}
