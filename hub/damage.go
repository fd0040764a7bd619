// What the hub does when a read meets damage: salvage the segment, count the loss, read again.

package hub

import (
	"errors"
	"fmt"

	"slimhub/segment"
)

// fruitlessSalvagesMax stops a read from spinning on a record that a scan finds sound.
const fruitlessSalvagesMax = 3

// mending is untilSound for the writer, which holds h.writing.
func (h *Hub) mending(read func() error) error {
	return untilSound(read, h.salvage)
}

// untilSound repeats read, salvaging in between, for as long as it meets damage.
func untilSound(read func() error, salvage func(*segment.Damage) (lost bool, err error)) error {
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
		if err != nil {
			return err
		}
		if fruitless++; lost {
			fruitless = 0
		} else if fruitless > fruitlessSalvagesMax {
			return fmt.Errorf("the disk gives different bytes each time: %w", damage)
		}
	}
}

func (h *Hub) salvage(damage *segment.Damage) (lost bool, err error) {
	loss, err := h.ring.Salvage(damage)
	h.lose(corrupt, loss)
	return loss.Count > 0, err
}

// salvageForReader is salvage from outside the writer's steps.
func (h *Hub) salvageForReader(damage *segment.Damage) (lost bool, err error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	err = h.step(func() (err error) {
		lost, err = h.salvage(damage)
		return err
	})
	return lost, err
}
