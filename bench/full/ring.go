// Filling a ring. This goes straight through package hub, since it is not what is measured.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/docker/go-units"

	"slimhub/bench/internal/rig"
	"slimhub/hub"
)

const chunkBytes = 4 << 10

// ring is a data folder, and the hub that serves it while something is measured.
type ring struct {
	*rig.Hub
	name, dir     string
	capacityBytes int64
}

func newRing(run *rig.Run, size string) *ring {
	dir, capacityBytes := rig.Get(os.MkdirTemp(run.Scratch, "ring-")), rig.Get(units.RAMInBytes(size))
	return &ring{rig.NewHub(run.Program, dir, capacityBytes), "a full ring of " + size, dir, capacityBytes}
}

// serveFull fills the ring, and runs work against a newly started hub.
func (r *ring) serveFull(ctx context.Context, work func(filled hub.Status)) {
	filled := r.fill(ctx)
	rig.EvictFromCache(r.dir)
	r.Serve(ctx, func() {
		work(filled)
		r.Stop(ctx)
	})
}

// fill leaves the stopped ring as full as it gets: 4 KiB chunks up to the mark at which
// it would evict, every segment written before, and every slot of the acknowledged set in use.
func (r *ring) fill(ctx context.Context) hub.Status {
	store := rig.OpenStore(r.dir, r.capacityBytes, rig.InFlight(chunkBytes))
	defer rig.Senders{store}.Close()
	status := store.Hub.Status()
	isNew := status.LastSeq == 0
	if isNew {
		fmt.Fprintf(os.Stderr, "Making %s\n", r.name)
		fillAcknowledgedSet(ctx, store, r.capacityBytes)
	}
	// A lap also evicts the chunks of other sizes that a flood has left.
	if isNew || status.PendingBytes != status.PendingChunks*chunkBytes {
		rig.Drive(ctx, rig.Load{ChunkBytes: chunkBytes, Chunks: r.capacityBytes / chunkBytes}, store)
	}
	return topUp(ctx, store)
}

func fillAcknowledgedSet(ctx context.Context, store *rig.Store, capacityBytes int64) {
	const tinyBytes = 16
	chunks := rig.NewChunks(tinyBytes)
	ids := make([]rig.ID, min(1<<16, rig.ChunksBelowWarning(capacityBytes, tinyBytes)/2))
	for confirmed := 0; confirmed < hub.DefaultOptions().AckSlots; confirmed += len(ids) {
		for i := range ids {
			id, payload := chunks.Next()
			rig.Must(store.Send(ctx, id, payload))
			ids[i] = id
		}
		rig.Must(store.Flush(ctx))
		durable := make(chan error, 1)
		store.Hub.Confirm(ids, func(result hub.Confirmation, err error) {
			if err == nil && result.Confirmed != len(ids) {
				err = fmt.Errorf("only %d of %d chunks were confirmed", result.Confirmed, len(ids))
			}
			durable <- err
		})
		rig.Must(<-durable)
	}
}

// topUp halves the distance to the high mark until it is half a percent of the ring.
func topUp(ctx context.Context, store *rig.Store) hub.Status {
	evicted := store.Hub.Status().Evicted
	for {
		status := store.Hub.Status()
		if status.Evicted != evicted {
			rig.Must(errors.New("the hub evicted while its status showed room below the high mark"))
		}
		if status.BytesUntilHighMark <= status.CapacityBytes/200 {
			return status
		}
		rig.Drive(ctx, rig.Load{ChunkBytes: chunkBytes, Chunks: 1 + status.BytesUntilHighMark/2/chunkBytes}, store)
	}
}
