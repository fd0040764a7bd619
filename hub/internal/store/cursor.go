// Reading pending chunks one at a time, beside the writer.

package store

import (
	"errors"

	"slimhub/segment"
)

// A Cursor reads the pending chunks that are durable. It holds at most one file open.
type Cursor struct {
	store   *Store
	reader  *segment.Reader
	salvage salvager
	entry   segment.Entry
}

// NewCursor may be called from any goroutine. A cursor that meets damage has to give chunks up, which
// only the writer may: asWriter must run its argument in the writer's place.
func (s *Store) NewCursor(asWriter func(func() error) error) *Cursor {
	return &Cursor{store: s, reader: s.ring.NewReader(), salvage: func(damage *segment.Damage) (lost bool, err error) {
		err = asWriter(func() (err error) {
			lost, err = s.salvage(damage)
			return err
		})
		return lost, err
	}}
}

// Close releases the cursor's file.
func (c *Cursor) Close() { c.reader.Close() }

// Next moves to the oldest chunk with a seq above afterSeq. After a failed read, the entry has only a
// Seq: going on after that passes over what cannot be read.
func (c *Cursor) Next(afterSeq uint64) (_ segment.Entry, found bool, err error) {
	c.entry, found, err = next(c.reader, afterSeq, c.salvage)
	return c.entry, found, err
}

// Read fills payload with the chunk that Next found, or with nil reads only when it came. It is
// false if the chunk has been settled since, or was damaged.
func (c *Cursor) Read(payload []byte) (arrivalNs int64, ok bool, err error) {
	for seq := c.entry.Seq; ; {
		var stamp segment.Stamp
		err := readPastDamage(func() (err error) {
			if payload == nil {
				stamp, err = c.reader.Stamp(c.entry)
			} else {
				stamp, err = c.reader.Read(c.entry, payload)
			}
			return err
		}, c.salvage)
		if !errors.Is(err, segment.ErrGone) {
			return stamp.ArrivalNs, err == nil, err
		}
		// A merge may have moved it.
		e, found, err := c.Next(seq - 1)
		if !found || e.Seq != seq {
			return 0, false, err
		}
	}
}
