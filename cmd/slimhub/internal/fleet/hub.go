// This file asks one hub what is pending and what was lost, and tells it to drop chunks.

package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

var errDenied = errors.New("the access rules do not allow it")

// Pending calls show for each page of the chunks after a seq, in arrival order, until it has shown limit
// of them; 0 is no limit. It stops at the chunks that came after it began, and reports whether more is pending.
func (h Hub) Pending(ctx context.Context, after uint64, limit int, show func([]wire.PendingChunk) error) (more bool, err error) {
	if err := h.checkVersion("list what is pending"); err != nil {
		return false, err
	}
	for shown := 0; ; {
		pull := wire.Pull{After: after, Limit: wire.PendingLimitMax}
		if limit > 0 {
			pull.Limit = min(pull.Limit, limit-shown)
		}
		var page wire.PendingPage
		err := h.ask(ctx, zen.Request{Key: wire.PendingKey(h.HubID), Parameters: pull.String()}, &page)
		if errors.Is(err, errDenied) {
			err = fmt.Errorf("%w: listing needs the role monitor or consumer", err)
		}
		if err != nil {
			return false, err
		}
		if page.RingID != h.RingID {
			return false, errors.New("its ring was replaced during the listing")
		}
		if len(page.Chunks) == 0 {
			return false, nil
		}
		last := page.Chunks[len(page.Chunks)-1].Seq
		if last <= after {
			return false, errors.New("it answered with a page that was not asked for")
		}
		if err := show(page.Chunks); err != nil {
			return false, err
		}
		after, shown = last, shown+len(page.Chunks)
		if !page.More || after >= h.LastSeq || limit > 0 && shown >= limit {
			return page.More, nil
		}
	}
}

// Losses returns the hub's record of losses, oldest first.
func (h Hub) Losses(ctx context.Context) ([]wire.Loss, error) {
	var losses []wire.Loss
	err := h.ask(ctx, zen.Request{Key: wire.LossesKey(h.HubID)}, &losses)
	return losses, err
}

// Drop discards the chunks with these ids. After an error, the result counts what had been dropped by then.
func (h Hub) Drop(ctx context.Context, ids []wire.ID) (wire.Dropped, error) {
	var total wire.Dropped
	for some := range slices.Chunk(ids, wire.DropIDsMax) {
		result, err := h.drop(ctx, wire.Drop{IDs: some})
		if err != nil {
			return total, err
		}
		total.Dropped += result.Dropped
		total.Unknown = append(total.Unknown, result.Unknown...)
	}
	return total, nil
}

// DropAll discards what was pending at the survey, and nothing that has arrived since.
func (h Hub) DropAll(ctx context.Context) (wire.Dropped, error) {
	ring, err := wire.ParseID([]byte(h.RingID))
	if err != nil {
		return wire.Dropped{}, fmt.Errorf("its ring id: %w", err)
	}
	return h.drop(ctx, wire.Drop{RingID: ring, ThroughSeq: h.LastSeq})
}

// CheckDrop fails if the hub knows no drops.
func (h Hub) CheckDrop() error { return h.checkVersion("drop chunks") }

func (h Hub) drop(ctx context.Context, drop wire.Drop) (wire.Dropped, error) {
	var result wire.Dropped
	err := h.ask(ctx, zen.Request{Key: wire.ConsumedKey(h.HubID), Payload: drop.Payload()}, &result)
	switch {
	case errors.Is(err, errDenied):
		err = fmt.Errorf("%w: dropping needs the role consumer", err)
	case errors.Is(err, reach.ErrNoAnswer):
		err = fmt.Errorf("%w; the drop may yet happen, so see `slimhub losses`", err)
	}
	return result, err
}

// checkVersion goes by batches, which came in the same release as listing and dropping.
func (h Hub) checkVersion(task string) error {
	if h.MaxBatchChunks == 0 {
		return fmt.Errorf("its version, %.64q, is too old to %s; upgrade it", h.Version, task)
	}
	return nil
}

// ask decodes the one JSON reply to a request.
func (h Hub) ask(ctx context.Context, request zen.Request, answer any) error {
	limited, cancel := reach.WithTimeout(ctx, h.timeout)
	defer cancel()
	var reply *zen.Reply
	err := h.seen.Endpoint.Session.Get(limited, request, func(r zen.Reply) { reply = cmp.Or(reply, &r) })
	switch {
	case reply == nil && err != nil:
		return cmp.Or(context.Cause(limited), err)
	case reply == nil:
		return h.explainSilence(ctx)
	case reply.IsError:
		return fmt.Errorf("it refused: %.200q", reply.Payload)
	}
	if err := json.Unmarshal(reply.Payload, answer); err != nil {
		return fmt.Errorf("its answer cannot be read: %w", err)
	}
	return nil
}

// explainSilence tells the two causes of a request that ends with no reply apart: Zenoh gives no
// word of a denial, but a hub that denied it is still there, and has not restarted.
func (h Hub) explainSilence(ctx context.Context) error {
	ctx, cancel := reach.WithTimeout(ctx, h.timeout)
	defer cancel()
	if h.seen.StillRuns(ctx) {
		return errDenied
	}
	return fmt.Errorf("%w: the hub went away", reach.ErrNoAnswer)
}
