// Delivery by get: pulls, and fetches of one chunk.

package zenoh

import (
	"errors"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var errStopping = errors.New("the hub is stopping")

func (f *Front) onRead(q zen.Query) error {
	id, isPull, err := wire.ParseFetchKey(q.Key)
	if err != nil {
		return err
	}
	if !isPull {
		asked := askedIDOf(q.Key)
		f.read(q, func(asker zen.Asker) error { return f.fetch(asker, id, asked) })
		return nil
	}
	pull, err := wire.ParsePull(string(q.Parameters))
	if err == nil {
		f.read(q, func(asker zen.Asker) error { return f.pull(asker, pull) })
	}
	return err
}

func (f *Front) read(q zen.Query, answer func(zen.Asker) error) {
	if asker, ok := f.admit(f.reads, q); ok {
		f.reads.submit(asker, func() error {
			if f.closing.Err() != nil {
				return errStopping
			}
			return answer(asker)
		})
	}
}

func (f *Front) fetch(asker zen.Asker, id hub.ID, asked askedID) error {
	chunk, pending, err := f.hub.Get(id)
	if err != nil || !pending {
		return err
	}
	return replyChunk(asker, asked.respell(wire.AppendDeliveryKey(nil, f.options.HubID, id)), chunk)
}

// pull leaves out the end reply if it fails, which is how the asker knows that it was cut short.
func (f *Front) pull(asker zen.Asker, p wire.Pull) error {
	status := f.hub.Status()
	end := wire.PullEnd{RingID: wire.FormatID(status.RingID)}
	var key []byte
	bytesLeft := status.WindowBytes
	for chunk, err := range f.hub.Pending(p.After) {
		if err != nil {
			return err
		}
		bytesLeft -= int64(len(chunk.Payload))
		// The first chunk goes whatever its size, or a small window would never move.
		if end.Count >= p.Limit || bytesLeft < 0 && end.Count > 0 {
			end.More = true
			break
		}
		key = wire.AppendDeliveryKey(key[:0], f.options.HubID, chunk.ID)
		if err := replyChunk(asker, key, chunk); err != nil {
			return err
		}
		if f.closing.Err() != nil {
			return errStopping
		}
		end.Count++
	}
	return replyJSON(asker, wire.PullEndKey(f.options.HubID), end)
}

func replyChunk(asker zen.Asker, key []byte, c hub.Chunk) error {
	var attachment [wire.AttachmentBytes]byte
	return asker.Reply(key, c.Payload, wire.AppendAttachment(attachment[:0], c.Seq, c.ArrivalNs))
}
