// Allocating the files of a new ring, and more of them for a ring that grows.

package segment

import (
	"errors"
	"io"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// create makes a ring in a folder that has none. The ring file gets its name last: until then the
// folder counts as empty, however often creation is cut short.
func create(o Options, leftovers []string) error {
	disk := o.Machine.Disk
	g, segments, problem := o.forNewRing()
	if problem != nil {
		return problem
	}
	if err := removeAll(disk, leftovers); err != nil {
		return err
	}
	if err := o.BeforeAllocating(int64(segments)*g.segmentBytes + g.ringFileBytes(segments)); err != nil {
		return err
	}
	var random [24]byte
	if _, err := io.ReadFull(o.Machine.Entropy, random[:]); err != nil {
		return err
	}
	id := ID(random[:])
	first := state{
		identity: identity{Salt: le.Uint64(random[16:]), SegmentBytes: g.segmentBytes, SmallestChunkBytes: g.smallestChunkBytes},
		Segments: uint32(segments), SeqCeiling: 1, Clean: true,
	}
	o.Log.Info("creating a ring", "dir", disk.Path(""), "segments", segments, "segment_bytes", g.segmentBytes)

	const draft = cell.RingFile + cell.DraftSuffix
	err := vfs.With(disk, draft, vfs.Create, func(file vfs.File) error {
		if err := file.Allocate(g.ringFileBytes(segments)); err != nil {
			return err
		}
		pair := statePair()
		var body []byte
		body, pair.Version = encodeState(first, id, id)
		return pair.StoreBoth(file, id, body)
	})
	if err != nil {
		return errors.Join(err, vfs.RemoveIfPresent(disk, draft))
	}
	if err := addSegments(disk, id, first.identity, 0, segments); err != nil {
		return errors.Join(err, vfs.RemoveIfPresent(disk, draft))
	}
	return disk.Rename(draft, cell.RingFile)
}

// addSegments makes segments from to to-1 durable, or gives their space back.
func addSegments(disk vfs.Disk, id ID, ring identity, from, to int) error {
	var made []string
	for number := from; number < to; number++ {
		made = append(made, cell.SegmentFile(number))
		err := vfs.With(disk, cell.SegmentFile(number), vfs.Create, func(file vfs.File) error {
			if err := file.Allocate(ring.SegmentBytes); err != nil {
				return err
			}
			return vfs.WriteSync(file, header{identity: ring, Number: uint32(number)}.encode(id), 0)
		})
		if err != nil {
			return errors.Join(err, removeAll(disk, made))
		}
	}
	return disk.SyncDir()
}

func removeAll(disk vfs.Disk, names []string) error {
	for _, name := range names {
		if err := vfs.RemoveIfPresent(disk, name); err != nil {
			return err
		}
	}
	return disk.SyncDir()
}

// grow adds segments. They count once the state that names them is stored.
func (r *Ring) grow(o Options, segments int) error {
	has := len(r.segments)
	if segments == has {
		return nil
	}
	if err := o.BeforeAllocating(int64(segments-has)*r.segmentBytes + r.ringFileBytes(segments) - r.ringFileBytes(has)); err != nil {
		return err
	}
	r.log.Info("growing the ring", "from_segments", has, "to_segments", segments)
	if err := addSegments(r.disk, r.id, r.state.identity, has, segments); err != nil {
		return err
	}
	for number := has; number < segments; number++ {
		s := &segment{number: number, settled: make(bitmap, bitmapBytes(r.recordsMax)), checkpoint: r.checkpointPair(number)}
		// Cells may be there already, if the state was older than the rest of its file.
		if _, err := s.checkpoint.Load(r.ringFile); err != nil {
			return err
		}
		r.segments = append(r.segments, s)
	}
	return nil
}
