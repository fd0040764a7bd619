// A value that is updated in place and survives a torn write: two cells, written in turn.

package cell

import (
	"bytes"
	"errors"

	"slimhub/internal/vfs"
)

// Twin is the place of two cells, of which the sound one with the higher serial counts.
type Twin struct {
	Kind   Kind
	Offset int64
	// CellBytes is the room for each cell.
	CellBytes int
	// Uneven is true unless both cells hold the same body, so that either can be lost.
	Uneven bool
	// Damaged counts the cells that Load found neither sound nor blank.
	Damaged int

	serial  uint64
	current int
}

// Load returns the cell that counts, or one with a nil Body if neither is sound.
func (t *Twin) Load(file vfs.File) (Cell, error) {
	both := make([]byte, 2*t.CellBytes)
	vfs.ReadOrZero(file, both, t.Offset)
	var cells [2]Cell
	for i := range cells {
		raw := both[i*t.CellBytes:][:t.CellBytes]
		cell, err := Parse(raw, t.Kind)
		switch {
		case err == nil:
			cells[i] = cell
		case !errors.Is(err, ErrDamaged):
			return Cell{}, err
		case !blank(raw):
			t.Damaged++
		}
	}
	t.current = 1 // so that a blank twin is first written at its start
	if cells[0].Body != nil && cells[0].Serial >= cells[1].Serial {
		t.current = 0
	}
	t.serial = cells[t.current].Serial
	t.Uneven = t.Damaged > 0 || (cells[0].Body == nil) != (cells[1].Body == nil) || !bytes.Equal(cells[0].Body, cells[1].Body)
	return cells[t.current], nil
}

// Rewrite writes the cell that counts again, unchanged. After a failed sync Linux serves pages
// that the disk never got; Store must not overwrite the other cell until this one is really there.
func (t *Twin) Rewrite(file vfs.File) error {
	raw := make([]byte, t.CellBytes)
	vfs.ReadOrZero(file, raw, t.at(t.current))
	cell, err := Parse(raw, t.Kind)
	if err != nil {
		return nil // nothing counts here, so there is nothing to protect
	}
	_, err = file.WriteAt(raw[:CellOverheadBytes+len(cell.Body)], t.at(t.current))
	return err
}

// Store writes body over the cell that does not count. Sync the file before the next Store.
func (t *Twin) Store(file vfs.File, ringID [16]byte, body []byte) error {
	t.serial++
	t.current = 1 - t.current
	t.Uneven = true
	raw := make([]byte, 0, RoundUp(CellOverheadBytes+len(body), SectorBytes))
	raw = Cell{Kind: t.Kind, RingID: ringID, Serial: t.serial, Body: body}.Append(raw)
	_, err := file.WriteAt(raw[:cap(raw)], t.at(t.current))
	return err
}

// StoreBoth makes body durable in both cells, one after the other.
func (t *Twin) StoreBoth(file vfs.File, ringID [16]byte, body []byte) error {
	for range 2 {
		if err := t.Store(file, ringID, body); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	t.Uneven = false
	return nil
}

func (t *Twin) at(cell int) int64 { return t.Offset + int64(cell*t.CellBytes) }

func blank(p []byte) bool { return bytes.Count(p, []byte{0}) == len(p) }
