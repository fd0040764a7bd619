// The measures. Each starts from a full ring, a cold cache and a new process.

package main

import (
	"context"
	"errors"
	"time"

	"slimhub/bench/internal/rig"
	"slimhub/hub"
)

// The subjects under which samples are recorded.
const (
	largeRing    = "large ring, MB/s"
	smallRing    = "small ring, MB/s"
	coldRead     = "read the ring, s"
	afterStop    = "after SIGTERM, s"
	afterKill    = "after SIGKILL, s"
	ownMemory    = "anon+shmem, MB"
	lessRing     = "VmRSS less the ring, MB"
	resident     = "VmRSS, MB"
	sent         = "sent, MB/s"
	delivered    = "delivered, MB/s"
	idleSender   = "idle, kB each"
	activeSender = "sending, kB each"
	pending      = "pending chunks"
	usage        = "usage, %"
)

const furtherSenders = 128

// trial is one measure in one round.
type trial struct {
	large, small *ring
	round        int
	duration     time.Duration
	record       func(subject string, value float64)
}

type measure struct {
	name string
	take func(trial, context.Context) error
}

var measures = []measure{
	{"ingest", trial.ingest},
	{"restart", trial.restart},
	{"senders", trial.senders},
	{"replay", trial.replay},
	{"memory", underLoad(chunkBytes, rig.InFlight(chunkBytes))},
	// A flood has far more in flight than the hub can stage.
	{"flood-16b", underLoad(16, 1<<16)},
	{"flood-1m", underLoad(1<<20, 64)},
}

// ingest ignores Warning: a full ring evicts, and a sender that paced itself would hide the hub.
func (t trial) ingest(ctx context.Context) error {
	rings, subjects := [2]*ring{t.large, t.small}, [2]string{largeRing, smallRing}
	for turn := range rings {
		i := (turn + t.round) % len(rings)
		if err := rings[i].serve(ctx, func(hub.Status) error {
			transfer, err := rig.Ingest(ctx, rings[i], rig.Load{ChunkBytes: chunkBytes, Duration: t.duration}, 1, true)
			if err == nil {
				t.record(subjects[i], transfer.MBPerSecond())
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) restart(ctx context.Context) error {
	r := t.large
	return r.serve(ctx, func(filled hub.Status) error {
		t.record(pending, float64(filled.PendingChunks))
		t.record(usage, float64(filled.UsagePct))
		if err := r.Stop(ctx); err != nil {
			return err
		}
		took, err := rig.ReadCold(ctx, r.dir)
		if err != nil {
			return err
		}
		t.record(coldRead, took.Seconds())
		if err := t.startToFirstAck(ctx, afterStop); err != nil {
			return err
		}
		r.Kill()
		return t.startToFirstAck(ctx, afterKill)
	})
}

func (t trial) startToFirstAck(ctx context.Context, subject string) error {
	if err := rig.EvictFromCache(t.large.dir); err != nil {
		return err
	}
	began := time.Now()
	if err := t.large.Start(ctx); err != nil {
		return err
	}
	// Waiting here keeps the sender's own backoff out of the figure.
	if _, err := t.large.Status(ctx); err != nil {
		return err
	}
	senders, err := rig.Open(ctx, t.large, 1, rig.Link{ChunkBytes: chunkBytes, InFlight: 1, Fastest: true})
	if err == nil {
		t.record(subject, time.Since(began).Seconds())
	}
	return errors.Join(err, senders.Close())
}

// senders compares one sender with many that share the same number in flight.
func (t trial) senders(ctx context.Context) error {
	r := t.large
	load := rig.Load{ChunkBytes: chunkBytes, Duration: t.duration / 2}
	return r.serve(ctx, func(hub.Status) (err error) {
		one, err := r.PeakMemory(func() error {
			_, err := rig.Ingest(ctx, r, load, 1, true)
			return err
		})
		if err != nil {
			return err
		}
		before, err := r.Memory()
		if err != nil {
			return err
		}
		senders, err := rig.Open(ctx, r, furtherSenders, rig.Link{ChunkBytes: chunkBytes, InFlight: rig.InFlight(chunkBytes) / furtherSenders, Fastest: true})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, senders.Close()) }()
		connected, err := r.Memory()
		if err != nil {
			return err
		}
		many, err := r.PeakMemory(func() error {
			_, err := rig.DriveAndCheck(ctx, r, load, senders)
			return err
		})
		if err == nil {
			t.record(idleSender, float64(connected.OwnBytes-before.OwnBytes)/1e3/furtherSenders)
			t.record(activeSender, float64(many.OwnBytes-one.OwnBytes)/1e3/(furtherSenders-1))
		}
		return err
	})
}

func (t trial) replay(ctx context.Context) error {
	r := t.large
	return r.serve(ctx, func(filled hub.Status) error {
		if _, err := r.Status(ctx); err != nil {
			return err
		}
		var got rig.Transfer
		peak, err := r.PeakMemory(func() (err error) {
			got, err = rig.Replay(ctx, r, filled.PendingChunks)
			return err
		})
		if err == nil {
			t.record(delivered, got.MBPerSecond())
			t.recordMemory(peak)
		}
		return err
	})
}

// underLoad watches memory while a sender and a consumer both go at full speed.
func underLoad(sizeBytes, inFlight int) func(trial, context.Context) error {
	return func(t trial, ctx context.Context) error {
		r := t.large
		return r.serve(ctx, func(hub.Status) error {
			senders, err := rig.Open(ctx, r, 1, rig.Link{ChunkBytes: sizeBytes, InFlight: inFlight, Fastest: true})
			if err != nil {
				return err
			}
			var in, out rig.Transfer
			peak, err := r.PeakMemory(func() error {
				return rig.WithConsumer(ctx, r, func(ctx context.Context, tally *rig.Tally) (err error) {
					if in, err = rig.DriveAndCheck(ctx, r, rig.Load{ChunkBytes: sizeBytes, Duration: t.duration}, senders); err == nil {
						out, err = tally.Await(ctx, 1)
					}
					return err
				})
			})
			if err == nil {
				t.record(sent, in.MBPerSecond())
				t.record(delivered, out.MBPerSecond())
				t.recordMemory(peak)
			}
			return errors.Join(err, senders.Close())
		})
	}
}

func (t trial) recordMemory(peak rig.Memory) {
	t.record(ownMemory, float64(peak.OwnBytes)/1e6)
	t.record(lessRing, float64(peak.OwnBytes+peak.ProgramBytes)/1e6)
	t.record(resident, float64(peak.PeakResidentBytes)/1e6)
}
