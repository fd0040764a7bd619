// Gets that read and lease nothing: pulls, fetches of one chunk, and pages of what is pending.

package zenoh

import (
	"cmp"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// onRead sorts the gets under slim/{hub}/sync/. Each key must be spelled exactly, so that a
// wider one neither leases nor reads anything.
func (f *Front) onRead(q zen.Query) error {
	switch {
	case wire.IsTakeKey(q.Key):
		return f.onTake(q)
	case f.keys.due.is(q.Key):
		return f.onWait(q)
	case f.keys.pending.is(q.Key):
		return f.onPaged(q, f.listPending)
	}
	id, isPull, err := wire.ParseFetchKey(q.Key)
	if err != nil {
		return err
	}
	if isPull {
		return f.onPaged(q, f.pull)
	}
	asked := askedIDOf(q.Key)
	f.answerLater(f.reads, q, func(asker zen.Asker) error { return f.fetch(asker, id, asked) })
	return nil
}

func (f *Front) onPaged(q zen.Query, answer func(zen.Asker, wire.Pull) error) error {
	page, err := wire.ParsePull(string(q.Parameters))
	if err == nil {
		f.answerLater(f.reads, q, func(asker zen.Asker) error { return answer(asker, page) })
	}
	return err
}

func (f *Front) listPending(asker zen.Asker, p wire.Pull) error {
	status := f.hub.Status()
	page := wire.PendingPage{HubID: f.options.HubID, RingID: wire.FormatID(status.RingID), LastSeq: status.LastSeq, Chunks: []wire.PendingChunk{}}
	for c, err := range f.hub.List(p.After) {
		if err != nil {
			return err
		}
		if len(page.Chunks) == min(p.Limit, wire.PendingLimitMax) {
			page.More = true
			break
		}
		page.Chunks = append(page.Chunks, wire.PendingChunk{ID: wire.FormatID(c.ID), Size: c.Size, Seq: c.Seq, ArrivalNs: c.ArrivalNs, Repeats: c.Repeats})
		page.LastSeq = max(page.LastSeq, c.Seq)
	}
	return replyJSON(asker, f.keys.pending.own, page)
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
	passedOver := func(u hub.Unreadable) {
		end.Unreadable = cmp.Or(end.Unreadable, &wire.Unreadable{Seq: u.Seq, ID: u.ID})
	}
	for chunk, err := range f.hub.Pull(p.After, passedOver) {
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
