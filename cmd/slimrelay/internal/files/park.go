// Pieces that come when their node's turn is over. One piece may hold a thousand tiny files, and keeping it whole
// costs as much as one of them. They are taken up in the order in which they came, so nothing else need know of this.

package files

import (
	"errors"
	"io/fs"
	"os"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/internal/vfs/tree"
)

type parkedPiece struct {
	Part    part
	Arrival Arrival
}

// AcceptOrPark is Accept for a receiver that takes turns with others. plaintext is the piece as it came.
func (r *Receiver) AcceptOrPark(piece *format.Piece, plaintext []byte, arrival Arrival) error {
	if len(r.state.Parked) == 0 && !r.store.TurnIsOver() {
		return r.Accept(piece, arrival)
	}
	if _, err := format.ParseEntries(piece.Data); err != nil {
		return format.Unusable{Cause: err}
	}
	parked := parkedPiece{r.state.newPart(), arrival}
	r.state.Parked, r.store.Changed = append(r.state.Parked, parked), true
	err := tree.WriteFile(r.store.Parts, parked.Part.name(), os.O_TRUNC, plaintext)
	if err == nil && r.ParkedMax > 0 && len(r.state.Parked) > r.ParkedMax { // now the others must wait after all
		err = r.unparkFirst()
	}
	return err
}

// Drain takes up parked pieces until the turn is over.
func (r *Receiver) Drain() (err error) {
	for err == nil && len(r.state.Parked) > 0 && !r.store.TurnIsOver() {
		err = r.unparkFirst()
	}
	return err
}

func (r *Receiver) unparkFirst() error {
	first := r.state.Parked[0]
	r.state.Parked, r.store.Changed = r.state.Parked[1:], true
	plaintext, err := tree.ReadFile(r.store.Parts, first.Part.name())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	piece, err := format.ParsePiece(plaintext, new(format.Unpacked))
	if err == nil {
		if err = r.Accept(&piece, first.Arrival); !errors.As(err, &format.Unusable{}) {
			return err
		}
	}
	name := "piece-" + first.Part.name() // its hub has let go of it
	r.store.Problem("a chunk of files could not be used: %v. It is kept as %s", err, r.store.Aside.Path(name))
	return tree.WriteFile(r.store.Aside, name, os.O_TRUNC, plaintext)
}
