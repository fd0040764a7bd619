// What happens when a read meets damage: salvage the segment, record the loss, read again.

package store

import (
	"errors"
	"fmt"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// fruitlessSalvagesMax stops a read from spinning on a record that a scan finds sound.
const fruitlessSalvagesMax = 3

// A salvager gives up the damaged records of one segment, and says whether there were any.
type salvager func(*segment.Damage) (lost bool, err error)

// readPastDamage serves the writer, who can salvage without asking anyone.
func (s *Store) readPastDamage(read func() error) error { return readPastDamage(read, s.salvage) }

// readPastDamage repeats read, salvaging in between, for as long as it meets damage.
func readPastDamage(read func() error, salvage salvager) error {
	for fruitless := 0; ; {
		err := read()
		if err == nil {
			return nil
		}
		damage, ok := errors.AsType[*segment.Damage](err)
		if !ok {
			return err
		}
		lost, err := salvage(damage)
		switch {
		case err != nil:
			return err
		case lost:
			fruitless = 0
		case fruitless == fruitlessSalvagesMax:
			return &vfs.ReadError{Offset: -1, Err: fmt.Errorf("the disk gives different bytes each time: %s", damage.Error())}
		default:
			fruitless++
		}
	}
}

// next finds the oldest pending chunk above afterSeq, salvaging any damage on the way.
// After a failed read, e.Seq is above afterSeq, and says where to go on.
func next(reader *segment.Reader, afterSeq uint64, salvage salvager) (e segment.Entry, found bool, err error) {
	err = readPastDamage(func() (err error) {
		e, found, err = reader.Next(afterSeq)
		return err
	}, salvage)
	return e, found, err
}

func (s *Store) salvage(damage *segment.Damage) (lost bool, err error) {
	loss, err := s.ring.Salvage(damage)
	s.recordDamage()
	return loss.Count > 0, err
}

func (s *Store) recordDamage() {
	for _, loss := range s.damage.losses {
		s.lose(loss)
	}
	s.damage = damageList{}
}

// damageList turns the damaged chunks of one salvage, or of one start, into entries for the list of
// losses: one each for the first few whose ids are known, and one for each file for the rest.
type damageList struct {
	losses []Loss
	named  int
	// restFile is the file whose rest is in losses[restAt].
	restFile string
	restAt   int
}

func (d *damageList) add(fault segment.Fault) {
	switch {
	case fault.ID != nil && d.named < namedDamageMax:
		d.named++
		d.losses = append(d.losses, Loss{Reason: Corrupt, Loss: fault.Loss, ID: fault.ID})
	case fault.File == d.restFile:
		d.losses[d.restAt].Extend(fault.Loss)
	default:
		d.restFile, d.restAt = fault.File, len(d.losses)
		d.losses = append(d.losses, Loss{Reason: Corrupt, Loss: fault.Loss})
	}
}
