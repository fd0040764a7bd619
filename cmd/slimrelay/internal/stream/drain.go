// Writing what waits in the spool, as far as order allows.

package stream

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"slimhub/cmd/slimrelay/internal/format"
)

// commitEveryBytes bounds what a restart writes again to an output that cannot be cut back.
const commitEveryBytes = 2 << 20

// Drain writes all that can be written now, unless ctx ends first.
func (rc *Receiver) Drain(ctx context.Context) error {
	for name := range rc.state.Runs {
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
		if !r.Begun && (!earlierOver || !rc.noEarlierRunOnHubs(r)) {
			return nil
		}
		r.Begun = true
		for progress := true; progress && !r.written() && ctx.Err() == nil && !rc.halted() && !rc.Output.Waits(name); {
			var err error
			if progress, err = rc.writeNext(r, name); err != nil {
				return err
			}
			if rc.uncommittedBytes >= commitEveryBytes {
				if err := rc.store.Commit(); err != nil {
					return err
				}
				rc.uncommittedBytes = 0
			}
		}
		earlierOver = earlierOver && r.over()
	}
	return nil
}

// noEarlierRunOnHubs holds once each hub has delivered part of this run, or been
// seen empty, because a hub delivers in order of arrival.
func (rc *Receiver) noEarlierRunOnHubs(r *run) bool {
	unheard := func(hub string) bool { return !r.Hubs[hub] && !slices.Contains(r.emptyHubs, hub) }
	return r.HubsRead || rc.Hubs != nil && !slices.ContainsFunc(rc.Hubs, unheard)
}

// writeNext deals with the piece at r.Next, and with those that share a sample with it.
func (rc *Receiver) writeNext(r *run, name string) (progress bool, err error) {
	if r.Lost.Has(r.Next) {
		r.Next = r.Lost.FirstMissing(r.Next)
		return true, nil
	}
	if !r.Settled.Has(r.Next) || r.Settled.FirstMissing(r.Next) < r.needs {
		return false, nil
	}
	first, err := rc.load(r, r.Next)
	if err != nil {
		return false, err
	}
	if err := rc.Output.Check(name, first.Kind); err != nil {
		return false, fmt.Errorf("%s waits in the spool, and cannot be written: %w", r.describe(name), err)
	}
	end := r.Next + uint64(max(first.Parts, 1))
	if first.Part > 0 || r.Lost.Count(r.Next, end) > 0 {
		// Part of this sample is lost. The next write reports all of it.
		rc.store.RemoveLater(r.spoolPath(r.Next))
		r.Next++
		return true, nil
	}
	if r.Settled.FirstMissing(r.Next) < end {
		r.needs = end
		return false, nil
	}
	rc.unit = append(rc.unit[:0], first.Data...)
	for number := r.Next + 1; number < end; number++ {
		piece, err := rc.load(r, number)
		if err != nil {
			return false, err
		}
		rc.unit = append(rc.unit, piece.Data...)
	}
	if err := rc.write(r, &first, rc.unit); err != nil {
		return false, err
	}
	for number := first.Number; number < r.Next; number++ {
		rc.store.RemoveLater(r.spoolPath(number))
	}
	rc.uncommittedBytes += len(rc.unit)
	return r.Next == end, nil
}

func (rc *Receiver) load(r *run, number uint64) (format.Piece, error) {
	path := r.spoolPath(number)
	plaintext, err := rc.store.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return format.Piece{}, fmt.Errorf("%s has been removed: put it back, or move %s away to start afresh", rc.store.Path(path), rc.store.Path(""))
	} else if err != nil {
		return format.Piece{}, err
	}
	piece, err := format.ParsePiece(plaintext)
	if err != nil {
		return piece, fmt.Errorf("%s is damaged: %w", rc.store.Path(path), err)
	}
	return piece, nil
}

// write passes on the data that begins with first, and moves r.Next if the output takes it all.
func (rc *Receiver) write(r *run, first *format.Piece, data []byte) error {
	if first.Offset > r.Offset {
		rc.store.Problem("%s has a gap: %d bytes from byte %d are lost", r.describe(first.Name), first.Offset-r.Offset, r.Offset)
		r.Offset = first.Offset
	}
	taken, err := rc.Output.Write(first.Name, data[r.Passed:])
	if err != nil {
		return err
	}
	r.Passed += taken
	rc.store.Changed = true
	if r.Passed < len(data) {
		return nil
	}
	r.Next, r.Offset, r.Passed = r.Next+uint64(max(first.Parts, 1)), first.Offset+uint64(len(data)), 0
	if first.End == format.Stopped && first.Kind == format.Bytes {
		rc.store.Log.Warn(r.describe(first.Name) + " ends here because its sender was stopped before the end of its input")
	}
	if first.End != 0 {
		rc.Ended++
	}
	return nil
}
