// Delivery by get: pulls, and fetches of one chunk.

package zenohfront

import (
	"errors"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var errStopping = errors.New("the hub is stopping")

func (f *Front) onRead(q zen.Query) error {
	id, isPull, err := wire.ParseFetchKey(q.Key)
	var pull wire.Pull
	if err == nil && isPull {
		pull, err = wire.ParsePull(string(q.Parameters))
	}
	if err != nil {
		return err
	}
	if asker, ok := f.admit(f.reads, q); ok {
		f.reads.submit(asker, func() error {
			switch {
			case f.closing.Err() != nil:
				return errStopping
			case isPull:
				return f.pull(asker, pull)
			}
			return f.fetch(asker, id)
		})
	}
	return nil
}

func (f *Front) fetch(asker zen.Asker, id hub.ID) error {
	chunk, pending, err := f.hub.Get(id)
	if err != nil || !pending {
		return err
	}
	return f.replyChunk(asker, chunk)
}

// pull leaves out the end reply if it fails, which is how the asker knows that it was cut short.
func (f *Front) pull(asker zen.Asker, p wire.Pull) error {
	status := f.hub.Status()
	end := wire.PullEnd{RingID: wire.FormatID(status.RingID)}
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
		if err := f.replyChunk(asker, chunk); err != nil {
			return err
		}
		if f.closing.Err() != nil {
			return errStopping
		}
		end.Count++
	}
	return replyJSON(asker, wire.PullEndKey(f.options.HubID), end)
}

func (f *Front) replyChunk(asker zen.Asker, c hub.Chunk) error {
	var key [128]byte
	var attachment [wire.AttachmentBytes]byte
	return asker.Reply(wire.AppendDeliveryKey(key[:0], f.options.HubID, c.ID), c.Payload, wire.AppendAttachment(attachment[:0], c.Seq, c.ArrivalNs))
}
