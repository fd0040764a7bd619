// Filling a ring. This goes straight through package hub, since it is not what is measured.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"slimhub/bench/internal/rig"
	"slimhub/hub"
)

const chunkBytes = 4 << 10

// ring is a data folder, and the hub that serves it while something is measured.
type ring struct {
	*rig.Hub
	dir      string
	capacity rig.Size
}

func newRing(program, parent string, capacity rig.Size) (*ring, error) {
	dir := filepath.Join(parent, "ring-"+capacity.String())
	server, err := rig.NewHub(program, dir, int64(capacity))
	return &ring{server, dir, capacity}, err
}

// fill leaves the stopped ring as full as it gets: 4 KiB chunks up to the mark at which
// it would evict, every segment written before, and every slot of the acknowledged set in use.
func (r *ring) fill(ctx context.Context) (status hub.Status, err error) {
	store, err := rig.OpenStore(r.dir, int64(r.capacity), rig.InFlight(chunkBytes))
	if err != nil {
		return status, fmt.Errorf("opening %s: %w", r.dir, err)
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	// The mark is beside the ring, since a hub refuses a folder that holds anything else.
	mark := r.dir + ".filled"
	_, err = os.Stat(mark)
	status = store.Hub.Status()
	isNew := err != nil || status.LastSeq == 0
	if isNew {
		fmt.Fprintf(os.Stderr, "Filling %s\n", r.dir)
		if err := fillAcknowledgedSet(ctx, store, int64(r.capacity)); err != nil {
			return status, err
		}
	}
	// A lap also evicts the chunks of other sizes that a flood has left.
	if isNew || status.PendingBytes != status.PendingChunks*chunkBytes {
		if _, err := rig.Drive(ctx, rig.Load{ChunkBytes: chunkBytes, Chunks: int64(r.capacity) / chunkBytes}, store); err != nil {
			return status, err
		}
	}
	if status, err = topUp(ctx, store); err != nil {
		return status, err
	}
	return status, os.WriteFile(mark, nil, 0o644)
}

func fillAcknowledgedSet(ctx context.Context, store *rig.Store, capacityBytes int64) error {
	const tinyBytes = 16
	chunks := rig.NewChunks(tinyBytes)
	ids := make([]rig.ID, min(1<<16, rig.ChunksBelowWarning(capacityBytes, tinyBytes)/2))
	for confirmed := 0; confirmed < hub.DefaultOptions().AckSlots; confirmed += len(ids) {
		for i := range ids {
			id, payload := chunks.Next()
			if err := store.Send(ctx, id, payload); err != nil {
				return err
			}
			ids[i] = id
		}
		if err := store.Flush(ctx); err != nil {
			return err
		}
		durable := make(chan error, 1)
		store.Hub.Confirm(ids, func(result hub.Confirmation, err error) {
			if err == nil && result.Confirmed != len(ids) {
				err = fmt.Errorf("only %d of %d chunks were confirmed", result.Confirmed, len(ids))
			}
			durable <- err
		})
		if err := <-durable; err != nil {
			return err
		}
	}
	return nil
}

// topUp halves the distance to the high mark until it is half a percent of the ring.
func topUp(ctx context.Context, store *rig.Store) (hub.Status, error) {
	evicted := store.Hub.Status().Evicted
	for {
		status := store.Hub.Status()
		if status.Evicted != evicted {
			return status, errors.New("the hub evicted while its status showed room below the high mark")
		}
		if status.BytesUntilHighMark <= status.CapacityBytes/200 {
			return status, nil
		}
		if _, err := rig.Drive(ctx, rig.Load{ChunkBytes: chunkBytes, Chunks: 1 + status.BytesUntilHighMark/2/chunkBytes}, store); err != nil {
			return status, err
		}
	}
}

// serve fills the ring, and runs work against a newly started hub.
func (r *ring) serve(ctx context.Context, work func(filled hub.Status) error) error {
	filled, err := r.fill(ctx)
	if err != nil {
		return err
	}
	if err := rig.EvictFromCache(r.dir); err != nil {
		return err
	}
	if err := r.Start(ctx); err != nil {
		return err
	}
	if err := work(filled); err != nil {
		defer r.Kill()
		return r.Explain(err)
	}
	return r.Stop(ctx)
}
