//go:build long

// Package client has this test's twin on simulated time.

package front_test

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/front/report"
	"slimhub/cmd/slimhub/internal/front/zenoh"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/sim"
)

func TestLongWaitForASlowDiskSendsEachChunkOnce(t *testing.T) {
	t.Parallel()
	const count, size = 200, 8 << 10
	disk, endpoint := sim.New(1), "tcp/"+hubproc.FreeAddress(t)
	rig := simhub.OnDisk(t, disk)
	o := &rig.Options
	o.CapacityBytes, o.SegmentBytes, o.MaxChunkBytes = 128<<20, 4<<20, 1<<20
	o.Machine.Clock, o.Log = vfs.Real(t.TempDir()).Clock, slog.New(slog.DiscardHandler)
	h := rig.Open().Hub
	var slow atomic.Bool
	slow.Store(true)
	disk.BeforeSync = func(name string) {
		if slow.Load() && strings.Contains(name, "seg") {
			time.Sleep(12 * time.Second)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	ran := make(chan error)
	go func() { ran <- h.Run(ctx) }()
	front, err := zenoh.Open(h, &report.Reporter{Hub: h, HubID: "a"}, zenoh.Options{HubID: "a", Listen: []string{endpoint}, Log: o.Log})
	must(t, err)
	sender, err := client.NewSender(client.SenderOptions{Options: client.Options{Connect: []string{endpoint}}})
	must(t, err)
	began := time.Now()
	for n := range count {
		must(t, sender.Send(ctx, simhub.ID(n), simhub.Payload(n, size)))
	}
	must(t, sender.Flush(ctx))
	slow.Store(false)
	s, took := h.Status(), time.Since(began)
	t.Logf("%d stored, %d repeated and %d refused, in %v", s.Stored, s.Duplicate, s.Rejected, took)
	if s.Stored != count || s.Duplicate+s.Rejected > 0 || took < 12*time.Second {
		t.Error("each must cross once, and wait for a sync")
	}
	must(t, sender.Close())
	stop()
	must(t, <-ran)
	must(t, front.Close())
}
