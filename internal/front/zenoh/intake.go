// What comes in: chunks and confirmations, by put or by get. These run on Zenoh's
// receive threads, and return an error only for a malformed message.

package zenoh

import (
	"sync"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func (f *Front) onSharedPut(s zen.Sample) error {
	id, err := wire.ParseSharedKey(s.Key)
	if err == nil {
		f.hub.Put(id, s.Payload, f.acks)
	}
	return err
}

func (f *Front) onAddressedPut(s zen.Sample) error {
	_, id, err := wire.ParseInKey(s.Key)
	if err == nil {
		f.hub.Put(id, s.Payload, f.acks)
	}
	return err
}

func (f *Front) onAddressedGet(q zen.Query) error {
	_, id, err := wire.ParseInKey(q.Key)
	if err != nil {
		return err
	}
	if asker, ok := f.admit(f.durable, q); ok {
		f.hub.Put(id, q.Payload, chunkGet{f, asker, askedIDOf(q.Key)})
	}
	return nil
}

// A chunkGet is a chunk sent by get, whose reply stands for the ACK or NACK.
type chunkGet struct {
	front *Front
	asker zen.Asker
	asked askedID
}

func (g chunkGet) Answer(r hub.Receipt) {
	g.front.durable.submit(g.asker, func() error {
		if r.Refusal != "" {
			return refusal(r.Refusal)
		}
		var key [128]byte
		return g.asker.Reply(g.asked.respell(wire.AppendInKey(key[:0], g.front.options.HubID, r.ID)), []byte(wire.OK), nil)
	})
}

type refusal hub.Refusal

func (r refusal) Error() string { return string(r) }

var idBuffers = sync.Pool{New: func() any { return new([]hub.ID) }}

// withIDs lends use the ids of a well-formed confirmation.
func withIDs(r request, key, payload []byte, use func([]hub.ID)) error {
	if err := r.check(key); err != nil {
		return err
	}
	buffer := idBuffers.Get().(*[]hub.ID)
	defer idBuffers.Put(buffer)
	ids, err := wire.ParseConfirmation((*buffer)[:0], payload)
	if err == nil {
		*buffer = ids
		use(ids)
	}
	return err
}

func (f *Front) onConfirmPut(r request) func(zen.Sample) error {
	return func(s zen.Sample) error {
		return withIDs(r, s.Key, s.Payload, func(ids []hub.ID) { f.hub.Confirm(ids, nil) })
	}
}

func (f *Front) onConfirmGet(r request) func(zen.Query) error {
	return func(q zen.Query) error {
		return withIDs(r, q.Key, q.Payload, func(ids []hub.ID) {
			asker, ok := f.admit(f.durable, q)
			if !ok {
				return
			}
			f.hub.Confirm(ids, func(c hub.Confirmation, err error) {
				f.durable.submit(asker, func() error {
					if err != nil {
						return err
					}
					return replyJSON(asker, r.own, wire.Confirmed{Confirmed: c.Confirmed, Unknown: c.Unknown})
				})
			})
		})
	}
}
