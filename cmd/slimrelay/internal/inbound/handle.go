// What happens to each chunk, and to those that are left on their hubs.

package inbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/seal"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/wire"
)

// namedMax bounds the leftovers that the log names one by one.
const namedMax = 20

var errForeign = errors.New("it does not open with this key: the key is wrong, or the chunk is forged or someone else's")

// handle is the consumer's handler. When it returns nil, the chunks are confirmed.
func (r *receiver) handle(ctx context.Context, chunks []client.Chunk) error {
	return r.step(func() error {
		r.idleTicks = 0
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
		}
		return nil
	})
}

// step does some work under the lock and commits it, unless an earlier step has failed.
func (r *receiver) step(work func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = work()
	}
	if r.failure == nil {
		r.failure = r.commit()
	}
	return r.failure
}

func (r *receiver) accept(ctx context.Context, chunk *client.Chunk) (err error) {
	plaintext, sealer := r.Key.Open(r.plaintext, chunk.ID, chunk.Payload)
	if sealer == seal.Unknown {
		return format.Unusable{Cause: errForeign}
	}
	r.plaintext, r.left.keyOpens = plaintext, true
	var piece format.Piece
	if sealer == seal.Slimrelay {
		piece, err = format.ParsePiece(plaintext)
		if err != nil {
			return format.Unusable{Cause: err}
		}
	}
	switch {
	case piece.Kind == format.Bytes || piece.Kind == format.Samples:
		err = r.streams.Accept(ctx, &piece, plaintext, chunk.Hub)
	case r.Stdout != nil || r.Publish != nil:
		err = format.Unusable{Cause: fmt.Errorf("%w: it has files, which need recv FOLDER", stream.ErrNotOurs)}
	case sealer == seal.Filerelay:
		err = r.files.AcceptFilerelay(plaintext)
	default:
		err = r.files.Accept(&piece)
	}
	if err == nil {
		r.Meter.Chunks.Add(1)
		r.Meter.Bytes.Add(int64(len(plaintext)))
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
}

type counts struct{ foreign, notOurs, unusable int }

func (c *counts) raiseTo(other counts) {
	*c = counts{max(c.foreign, other.foreign), max(c.notOurs, other.notOurs), max(c.unusable, other.unusable)}
}

func (l *leftovers) add(chunk *client.Chunk, cause error, log *slog.Logger) {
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

func (l *leftovers) tell(tell func(string, ...any), log *slog.Logger) {
	if l.foreign > 0 && !l.keyOpens {
		tell("wrong key? None of the %d chunks on the hubs opens with it, and nothing was confirmed", l.foreign)
	} else if l.foreign > 0 {
		tell("%d chunks are forged or someone else's, and are left on the hubs: slimhub drop removes one", l.foreign)
	}
	if l.unusable > 0 {
		tell("%d chunks opened and could not be used, and are left on the hubs: the log says why", l.unusable)
	}
	if l.notOurs > 0 {
		log.Warn("chunks for other receivers are left on the hubs", "chunks", l.notOurs)
	}
}
