// A value that is updated in place and survives a torn write: two cells, written in turn.

package cell

import (
	"bytes"
	"errors"

	"slimhub/internal/vfs"
)

// Pair is the place of two cells, of which the sound one with the higher serial counts.
type Pair struct {
	Kind   Kind
	Offset int64
	// CellBytes is the room for each cell.
	CellBytes int
	// Uneven is true unless both cells hold the same body, so that either can be lost.
	Uneven bool
	// Damaged counts the cells that Load found neither sound nor blank.
	Damaged int
	// Version is the format version that Store writes, as in [Cell].
	Version uint32

	// serial is that of the cell that counts, and current says which of the two it is.
	serial  uint64
	current int
}

// Load returns the cell that counts, or one with a nil Body if neither is sound.
func (p *Pair) Load(file vfs.File) (Cell, error) {
	both := make([]byte, 2*p.CellBytes)
	if err := vfs.ReadPadded(file, both, p.Offset); err != nil {
		return Cell{}, err
	}
	var cells [2]Cell
	for i := range cells {
		raw := both[i*p.CellBytes:][:p.CellBytes]
		cell, err := Parse(raw, p.Kind)
		switch {
		case err == nil:
			cells[i] = cell
		case !errors.Is(err, ErrDamaged):
			return Cell{}, err
		case !blank(raw):
			p.Damaged++
		}
	}
	p.current = 1 // so that a blank pair is first written at its start
	if cells[0].Body != nil && cells[0].Serial >= cells[1].Serial {
		p.current = 0
	}
	p.serial = cells[p.current].Serial
	p.Uneven = p.Damaged > 0 || (cells[0].Body == nil) != (cells[1].Body == nil) || !bytes.Equal(cells[0].Body, cells[1].Body)
	return cells[p.current], nil
}

// Rewrite writes the cell that counts again, unchanged. After a failed sync Linux serves pages
// that the disk never got; Store must not overwrite the other cell until this one is really there.
func (p *Pair) Rewrite(file vfs.File) error {
	raw := make([]byte, p.CellBytes)
	if err := vfs.ReadPadded(file, raw, p.at(p.current)); err != nil {
		return err
	}
	cell, err := Parse(raw, p.Kind)
	if err != nil {
		return nil // nothing counts here, so there is nothing to protect
	}
	_, err = file.WriteAt(raw[:CellOverheadBytes+len(cell.Body)], p.at(p.current))
	return err
}

// Store writes body over the cell that does not count. Sync the file before the next Store.
func (p *Pair) Store(file vfs.File, ringID [16]byte, body []byte) error {
	p.serial++
	p.current = 1 - p.current
	p.Uneven = true
	raw := make([]byte, 0, RoundUp(CellOverheadBytes+len(body), SectorBytes))
	raw = Cell{Kind: p.Kind, Version: p.Version, RingID: ringID, Serial: p.serial, Body: body}.Append(raw)
	_, err := file.WriteAt(raw[:cap(raw)], p.at(p.current))
	return err
}

// StoreBoth makes body durable in both cells, one after the other.
func (p *Pair) StoreBoth(file vfs.File, ringID [16]byte, body []byte) error {
	for range 2 {
		if err := p.Store(file, ringID, body); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	p.Uneven = false
	return nil
}

func (p *Pair) at(cell int) int64 { return p.Offset + int64(cell*p.CellBytes) }

func blank(raw []byte) bool { return bytes.Count(raw, []byte{0}) == len(raw) }
