// Reading pending chunks one at a time, beside the writer.

package hub

import (
	"errors"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/segment"
)

// A cursor reads the pending chunks that are durable. It holds at most one file open.
type cursor struct {
	// writer is asked to give up the damaged chunks that the cursor meets.
	writer *writer
	reader *segment.Reader
	// entry is the chunk that Next last found.
	entry segment.Entry
}

func newCursor(w *writer) *cursor { return &cursor{writer: w, reader: w.store.NewReader()} }

// Next implements [delivery.Cursor].
func (c *cursor) Next(afterSeq uint64) (_ delivery.Entry, found bool, err error) {
	err = store.ReadPastDamage(c.writer.salvage, func() (err error) {
		c.entry, found, err = c.reader.Next(afterSeq)
		return err
	})
	return delivery.Entry{ID: c.entry.ID, Seq: c.entry.Seq, Size: c.entry.Size}, found, err
}

// Read implements [delivery.Cursor]. With a nil payload it reads only when the chunk came.
func (c *cursor) Read(payload []byte) (arrivalNs int64, ok bool, err error) {
	for seq := c.entry.Seq; ; {
		var stamp segment.Stamp
		err := store.ReadPastDamage(c.writer.salvage, func() (err error) {
			if payload == nil {
				stamp, err = c.reader.Stamp(c.entry)
			} else {
				stamp, err = c.reader.Read(c.entry, payload)
			}
			return err
		})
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
