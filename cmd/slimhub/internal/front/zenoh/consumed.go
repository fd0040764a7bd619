// Confirmations, by put or by get, postponements, chunks handed back, and an operator's drops. They share a key.

package zenoh

import (
	"errors"
	"fmt"
	"sync"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var (
	errConfirmationSize = fmt.Errorf("a confirmation holds at most %d ids", wire.ConfirmIDsMax)
	errDropByPut        = errors.New("a drop must be a get")
	errDropEverywhere   = errors.New("a drop must name one hub")
)

var idLists = sync.Pool{New: func() any { return new([]hub.ID) }}

// withIDs lends use the ids of a well-formed confirmation.
func withIDs(payload []byte, oversized bool, use func([]hub.ID)) error {
	if oversized {
		return errConfirmationSize
	}
	list := idLists.Get().(*[]hub.ID)
	defer idLists.Put(list)
	ids, err := wire.ParseConfirmation((*list)[:0], payload)
	if err == nil {
		*list = ids
		use(ids)
	}
	return err
}

func (f *Front) onConsumedPut(s zen.Sample) error {
	if err := f.keys.consumed.check(s.Key); err != nil {
		return err
	}
	if wire.IsDrop(s.Payload) {
		return errDropByPut
	}
	if wire.Postponement.Is(s.Payload) {
		seqs, err := wire.Postponement.Parse(s.Payload)
		f.hub.Postpone(seqs)
		return err
	}
	if string(s.Payload) == wire.Coming {
		f.hub.HoldTimers()
		return nil
	}
	if wire.HandBack.Is(s.Payload) {
		seqs, err := wire.HandBack.Parse(s.Payload)
		f.hub.HandBack(seqs)
		return err
	}
	return withIDs(s.Payload, s.Oversized, func(ids []hub.ID) { f.hub.Confirm(ids, nil) })
}

func (f *Front) onConsumedGet(q zen.Query) error {
	if err := f.keys.consumed.check(q.Key); err != nil {
		return err
	}
	if wire.IsDrop(q.Payload) {
		return f.onDrop(q)
	}
	return withIDs(q.Payload, q.Oversized, func(ids []hub.ID) {
		asker, ok := f.admit(f.durable, q)
		if !ok {
			return
		}
		f.hub.Confirm(ids, func(c hub.Confirmation, err error) {
			f.durable.submit(asker, func() error {
				if err != nil {
					return err
				}
				return replyJSON(asker, f.keys.consumed.own, wire.Confirmed{Confirmed: c.Confirmed, Unknown: c.Unknown})
			})
		})
	})
}

func (f *Front) onDrop(q zen.Query) error {
	if string(q.Key) != f.keys.consumed.own {
		return errDropEverywhere
	}
	drop, err := wire.ParseDrop(q.Payload)
	if err == nil {
		f.answerLater(f.drops, q, func(asker zen.Asker) error { return f.drop(asker, drop) })
	}
	return err
}

func (f *Front) drop(asker zen.Asker, drop wire.Drop) (err error) {
	result := wire.Dropped{Unknown: []string{}}
	var unknown []hub.ID
	if len(drop.IDs) > 0 {
		result.Dropped, unknown, err = f.hub.Drop(drop.IDs)
	} else {
		result.Dropped, err = f.hub.DropThrough(drop.RingID, drop.ThroughSeq)
	}
	if err != nil {
		return err
	}
	for _, id := range unknown {
		result.Unknown = append(result.Unknown, wire.FormatID(id))
	}
	return replyJSON(asker, f.keys.consumed.own, result)
}
