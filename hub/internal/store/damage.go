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

// ReadPastDamage repeats read for as long as it meets damage, and has that salvaged in between. The
// writer passes [Pending.Salvage] itself, and any other goroutine has the writer run it.
func ReadPastDamage(salvage func(*segment.Damage) (lost bool, err error), read func() error) error {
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

// Salvage gives up the damaged chunks of one segment, and says whether there were any.
func (p *Pending) Salvage(damage *segment.Damage) (lost bool, err error) {
	loss, err := p.ring.Salvage(damage)
	p.losses.addDamage()
	return loss.Count > 0, err
}

func (l *Losses) addDamage() {
	for _, loss := range l.damage.losses {
		l.add(loss)
	}
	l.damage = damageList{}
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
