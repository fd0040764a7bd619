// What happens to each chunk, and to those that are left on their hubs.

package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/files"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
)

// namedMax bounds the leftovers that the log names one by one.
const namedMax = 20

// countedMax bounds the leftovers that are known by their ids, and so are counted only once.
const countedMax = 1 << 16

var (
	errForeign = errors.New("it does not open with this key: the key is wrong, or the chunk is forged or someone else's")
	errOutage  = errors.New("its node's folder cannot be written")
)

// handle is the consumer's handler. When it returns nil, the chunks are confirmed.
func (r *receiver) handle(ctx context.Context, chunks []client.Chunk) error {
	return r.step(func() error {
		r.idleTicks = 0
		wakeup.Send(r.woken)
		for i := range chunks {
			if i == 0 || chunks[i].Hub != chunks[i-1].Hub {
				r.letGoIfMoved(chunks[i].Hub)
			}
		}
		// used has the site that took each node's first chunk. If that is closed meanwhile, none of them is kept.
		used := map[string]*site{}
		for i := range chunks {
			chunk := &chunks[i]
			r.delivered[chunk.Hub] = true
			if r.byPull {
				r.notePulled(chunk.Hub, chunk.Seq)
			}
			if err := r.accept(ctx, chunk); errors.As(err, &format.Unusable{}) {
				chunk.LeavePending = true
				r.left.add(chunk, err, r.Hubs.Log)
			} else if err != nil {
				return err
			}
			if _, known := used[chunk.Hub]; !known && !chunk.LeavePending {
				used[chunk.Hub] = r.nodes[chunk.Hub]
			}
		}
		if err := r.commit(); err != nil || !r.ByNode {
			return err
		}
		for i := range chunks {
			if s := used[chunks[i].Hub]; !chunks[i].LeavePending && (s == nil || s != r.nodes[chunks[i].Hub]) {
				chunks[i].LeavePending = true
				r.left.add(&chunks[i], errOutage, r.Hubs.Log)
			}
		}
		return nil
	})
}

// step does some work under the lock and commits it, unless an earlier step has failed. Each node has one turn in it.
func (r *receiver) step(work func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.nodes {
		s.store.Effort = 0
	}
	if r.failure == nil {
		r.failure = work()
	}
	if r.failure == nil {
		r.failure = r.commit()
	}
	return r.failure
}

// openChunk tries each key. A node's seal counts only from that node's hub, so that neither a stolen node nor a stolen router
// can write in another's name.
func (r *receiver) openChunk(chunk *client.Chunk) (seal.Opened, error) {
	for _, opener := range r.Openers {
		opened, ok := opener.Open(r.plaintext[:], chunk.ID, chunk.Payload)
		if !ok {
			continue
		}
		if r.left.keyOpens = true; opened.Node != "" && opened.Node != chunk.Hub {
			return opened, fmt.Errorf("it is sealed in the name of %s, and came from another hub", opened.Node)
		}
		return opened, nil
	}
	return seal.Opened{}, errForeign
}

func (r *receiver) accept(ctx context.Context, chunk *client.Chunk) error {
	opened, err := r.openChunk(chunk)
	var piece format.Piece
	if err == nil && !opened.ByFilerelay {
		piece, err = format.ParsePiece(opened.Plaintext, &r.unpacked)
	}
	if err != nil {
		return format.Unusable{Cause: err}
	}
	s := r.site
	if r.ByNode {
		if s, err = r.siteOf(ctx, chunk.Hub); err != nil {
			return err
		}
	}
	switch {
	case piece.Kind >= format.Bytes:
		err = s.streams.Accept(ctx, &piece, opened.Plaintext, chunk.Hub)
	case r.Stdout != nil || r.Publish != nil:
		err = format.Unusable{Cause: fmt.Errorf("%w: it has files, which need recv FOLDER", stream.ErrNotOurs)}
	case opened.ByFilerelay:
		err = s.files.AcceptFilerelay(opened.Plaintext)
	default:
		err = s.files.AcceptOrPark(&piece, opened.Plaintext, files.Arrival{Hub: chunk.Hub, Seq: chunk.Seq})
	}
	if err == nil {
		s.seq = max(s.seq, chunk.Seq)
		r.Meter.Chunks.Add(1)
		r.Meter.Bytes.Add(int64(cmp.Or(len(piece.Data), len(opened.Plaintext))))
	} else if !errors.As(err, &format.Unusable{}) {
		return r.isolate(s, err)
	}
	return err
}

// leftovers are the chunks that stay on their hubs. The counts are those of the latest read.
type leftovers struct {
	counts
	// keyOpens means that some chunk has opened, so the key is not wrong.
	keyOpens bool
	// named has the chunks that the log has named.
	named map[client.ID]bool
	// counted has the chunks of the latest read. By push, each comes again and again.
	counted map[client.ID]bool
}

// Those that are deferred will be taken later, and their streams or nodes tell of them.
type counts struct{ foreign, notOurs, unusable, deferred int }

func (c *counts) raiseTo(other counts) {
	*c = counts{max(c.foreign, other.foreign), max(c.notOurs, other.notOurs), max(c.unusable, other.unusable), max(c.deferred, other.deferred)}
}

func (l *leftovers) add(chunk *client.Chunk, cause error, log *slog.Logger) {
	if l.counted == nil {
		l.counted = map[client.ID]bool{}
	}
	if errors.Is(cause, stream.ErrSpoolFull) || errors.Is(cause, errOutage) {
		l.deferred++
		return
	} else if l.counted[chunk.ID] {
		return
	} else if len(l.counted) < countedMax {
		l.counted[chunk.ID] = true
	}
	switch {
	case errors.Is(cause, errForeign):
		l.foreign++
	case errors.Is(cause, stream.ErrNotOurs):
		l.notOurs++
	default:
		l.unusable++
	}
	if l.named == nil {
		l.named = map[client.ID]bool{}
	}
	if len(l.named) < namedMax && !l.named[chunk.ID] {
		l.named[chunk.ID] = true
		log.Warn("a chunk is left on its hub", "hub", chunk.Hub, "id", wire.FormatID(chunk.ID), "cause", cause)
	}
}

func (l *leftovers) tell(tell func(string, ...any)) {
	if l.foreign > 0 && !l.keyOpens {
		tell("wrong key? None of the %d chunks on the hubs opens with it, and nothing was confirmed", l.foreign)
	} else if l.foreign > 0 {
		tell("%d chunks are forged or someone else's, and are left on the hubs: slimhub drop removes one", l.foreign)
	}
	if l.unusable > 0 {
		tell("%d chunks opened and could not be used, and are left on the hubs: the log says why", l.unusable)
	}
}
