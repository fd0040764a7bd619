// Writing what waits in the spool, as far as order allows.

package stream

import (
	"context"
	"maps"
	"slices"

	"slimhub/cmd/slimrelay/internal/format"
)

// While the spool is drained, the receiver commits now and then. commitEveryBytes bounds what a restart repeats
// to a pipe or a subscriber. A folder's files are cut back instead, so folderCommitEveryBytes only frees the spool.
const (
	commitEveryBytes       = 4 << 20
	folderCommitEveryBytes = 64 << 20
)

// AfterCommit must be called only when the state is durable.
func (rc *Receiver) AfterCommit() error {
	rc.uncommittedBytes = 0
	return rc.spool.sweep(rc.state)
}

// Drain writes all that can be written now, unless ctx ends first.
func (rc *Receiver) Drain(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(rc.state.Runs)) {
		if err := rc.drainStream(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// Held reports whether the output is keeping some stream waiting.
func (rc *Receiver) Held() bool {
	for name := range rc.state.Runs {
		if rc.Output.Waits(name) {
			return true
		}
	}
	return false
}

func (rc *Receiver) drainStream(ctx context.Context, name string) error {
	earlierOver := true
	for _, r := range rc.state.Runs[name] {
		// An epoch of which nothing has come may have others before it.
		if !r.Begun && (!earlierOver || !rc.noEarlierRunOnHubs(r) || r.Log != nil && !r.Log.Seen && !r.CameOrLost.Has(0)) {
			break
		}
		r.Begun = true
		for progress := true; progress && !r.written() && ctx.Err() == nil && !rc.stoppedAtEnd() && !rc.Output.Waits(name); {
			var err error
			progress, err = rc.writeNext(r, name)
			if err != nil {
				return err
			}
			if err := rc.commitIfDue(); err != nil {
				return err
			}
		}
		earlierOver = earlierOver && r.over()
	}
	rc.foldEpochs(name)
	if rc.folder != nil {
		return rc.folder.writeTailIfDue(name)
	}
	return rc.commitIfDue() // a batch of packed pieces may hold much more than its size
}

func (rc *Receiver) commitIfDue() error {
	if rc.uncommittedBytes < commitEveryBytes || rc.folder != nil && rc.uncommittedBytes < folderCommitEveryBytes {
		return nil
	}
	if err := rc.store.Commit(); err != nil {
		return err
	}
	return rc.AfterCommit()
}

// noEarlierRunOnHubs holds once each hub has delivered part of this run, or been
// seen empty, because a hub delivers in order of arrival.
func (rc *Receiver) noEarlierRunOnHubs(r *run) bool {
	unheard := func(hub string) bool { return !r.Hubs[hub] && !slices.Contains(r.emptyHubs, hub) }
	return r.Scanned || r.Log != nil && r.Log.Linked || rc.Hubs != nil && !slices.ContainsFunc(rc.Hubs, unheard)
}

// writeNext deals with the piece at r.Next, and with those that share a sample with it.
func (rc *Receiver) writeNext(r *run, name string) (progress bool, err error) {
	if r.Log != nil {
		return rc.writeNextOfLog(r, name)
	}
	if r.Lost.Has(r.Next) {
		r.Next, rc.store.Changed = r.Lost.FirstMissing(r.Next), true
		return true, nil
	}
	if !r.CameOrLost.Has(r.Next) || r.CameOrLost.FirstMissing(r.Next) < r.sampleEnd {
		return false, nil
	}
	first, err := rc.spool.load(r, r.Next)
	if err != nil {
		return false, err
	}
	if err := rc.Output.Check(name, first.Kind); err != nil {
		return false, r.cannotBeWritten(name, err)
	}
	end := r.Next + uint64(max(first.Fragments, 1))
	if first.Fragment > 0 || r.Lost.Count(r.Next, end) > 0 {
		// Part of this sample is lost. The next write reports all of it.
		r.Next, rc.store.Changed = r.Next+1, true
		return true, nil
	}
	if r.CameOrLost.FirstMissing(r.Next) < end {
		r.sampleEnd = end
		return false, nil
	}
	rc.Buffers.joined = append(rc.Buffers.joined[:0], first.Data...)
	for number := r.Next + 1; number < end; number++ {
		piece, err := rc.spool.load(r, number)
		if err != nil {
			return false, err
		}
		rc.Buffers.joined = append(rc.Buffers.joined, piece.Data...)
	}
	err = rc.write(r, &first, rc.Buffers.joined)
	return r.Next == end, err
}

// write passes on the data that begins with first, and moves r.Next if the output takes it all.
func (rc *Receiver) write(r *run, first *format.Piece, data []byte) error {
	if first.Offset > r.Offset {
		rc.store.Problem("%s has a gap: %d bytes from byte %d are lost", r.describe(first.Name), first.Offset-r.Offset, r.Offset)
		r.Offset = first.Offset
	}
	taken, err := rc.Output.Write(first.Name, data[r.TakenBytes:])
	if err != nil {
		return err
	}
	r.TakenBytes += taken
	rc.uncommittedBytes += taken
	rc.store.Changed = rc.store.Changed || taken > 0
	if r.TakenBytes < len(data) || len(data) == 0 && rc.Output.Waits(first.Name) {
		return nil
	}
	r.Next, rc.store.Changed = r.Next+uint64(max(first.Fragments, 1)), true
	r.Offset, r.TakenBytes = first.Offset+uint64(len(data)), 0
	if first.End == format.Stopped && first.Kind == format.Bytes {
		rc.store.Log.Warn(r.describe(first.Name) + " ends here because its sender was stopped before the end of its input")
	}
	if first.End != 0 {
		rc.Ended++
		if rc.folder != nil {
			rc.folder.endLine(first.Name)
		}
	}
	return nil
}
