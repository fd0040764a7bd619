// This file is the serve verb: it starts the store and the front ends, and stops them in order.

package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os/signal"
	"slices"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/front/metrics"
	"slimhub/cmd/slimhub/internal/front/nhsp"
	"slimhub/cmd/slimhub/internal/front/report"
	"slimhub/cmd/slimhub/internal/front/zenoh"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/hub"
	"slimhub/internal/program"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func init() {
	register(verb{
		name: "serve", rank: 10,
		summary: "run a hub; this is what slimhub does with no verb",
		about: `Runs a hub until SIGINT or SIGTERM. A second signal ends it at once, and loses no ACKed chunk.

Each flag can also be a variable (--max-chunk is SLIMHUB_MAX_CHUNK) or a key of the file.
A flag overrides a variable, which overrides the file. Sizes are binary: 10G is 10GiB.`,
		examples: `slimhub serve --capacity 64MiB
slimhub serve -s /srv/ring --capacity 100GiB --on-full reject --ttl 0
slimhub serve --creds edge-1.creds
slimhub serve -c /etc/slimhub/slimhub.toml --http 127.0.0.1:9447`,
		setup: func(set *pflag.FlagSet) action {
			flags := settings.AddFlags(set)
			return func(ctx context.Context, _ []string) error { return serve(ctx, flags) }
		},
	})
}

func serve(ctx context.Context, flags *settings.Flags) error {
	s, err := loadSettings(flags)
	if err != nil {
		return err
	}
	tuneRuntime()
	signal.Ignore(syscall.SIGPIPE) // libzenohc writes its own log, to a pipe that may be closed
	log := s.Logger(program.Stderr)
	program.Stderr.ReportTo(log)
	s.Hub.Log = log
	log.Info("starting", "version", version, "engine", zen.Engine, "hub_id", s.HubID, "data_dir", s.Hub.Dir)
	for _, warning := range s.Warnings {
		log.Warn(warning.Problem, "setting", warning.Source)
	}
	if err := runHub(ctx, s, log); err != nil {
		log.Error("stopped", "error", err)
		return shownError{err}
	}
	log.Info("stopped")
	return nil
}

func runHub(ctx context.Context, s *settings.Settings, log *slog.Logger) error {
	syncs := &metrics.Syncs{}
	if s.HTTP != "" {
		s.Hub.OnSync = syncs.Observe
	}
	h, err := hub.Open(s.Hub)
	if bad, ok := errors.AsType[*hub.OptionError](err); ok {
		return settings.Mistakes{s.Blame(bad.Option, bad.Problem)}
	} else if err != nil {
		return err
	}

	// The store runs for as long as a front end can hand it a chunk that awaits an answer.
	running, stop := context.WithCancel(ctx)
	defer stop()
	ran := make(chan error, 1)
	go func() {
		ran <- h.Run(running)
		stop()
	}()

	reporter := &report.Reporter{Hub: h, HubID: s.HubID, Version: version, TTL: s.Hub.TTL, LostLogLines: program.Stderr.Lost}
	fronts, err := openFrontEnds(h, reporter, s, syncs)
	if err == nil && running.Err() == nil {
		status := h.Status()
		log.Info("ready", "hub_id", s.HubID, "ring_id", wire.FormatID(status.RingID), "hub_level", status.Level.String(),
			"capacity", program.Size(status.CapacityBytes), "pending_chunks", status.PendingChunks)
		notifySystemd(log, daemon.SdNotifyReady)
		feedWatchdog(running, log, func() bool {
			reporter.Status() // This hangs if the network's locks do.
			return h.Alive()
		})
		notifySystemd(log, daemon.SdNotifyStopping)
	}
	if ctx.Err() != nil {
		log.Info("stopping", "cause", context.Cause(ctx))
	}

	stop()
	err = errors.Join(err, <-ran)
	// All that was ACKed or confirmed is on disk by now, so a peer that holds up a front end is no failure of ours.
	for _, front := range slices.Backward(fronts) {
		if err := front.Close(); err != nil {
			log.Warn("a front end did not close cleanly", "error", err)
		}
	}
	return errors.Join(err, h.Close())
}

// openFrontEnds returns those that it has opened even when it fails.
func openFrontEnds(h *hub.Hub, status *report.Reporter, s *settings.Settings, syncs *metrics.Syncs) (fronts []io.Closer, _ error) {
	log := s.Hub.Log
	if s.HTTP != "" {
		server, err := metrics.Start(metrics.Options{
			Addr:    s.HTTP,
			Status:  status.Status,
			Stopped: func() bool { return h.Status().Stopped },
			Syncs:   syncs,
			Log:     log,
		})
		if err != nil {
			return fronts, err
		}
		log.Info("serving /metrics and /healthz", "addr", server.Addr().String())
		fronts = append(fronts, server)
	}
	if s.NHSP != "" {
		server, err := nhsp.Start(h, nhspOptions(s))
		if err != nil {
			return fronts, err
		}
		fronts = append(fronts, server)
	}
	front, err := zenoh.Open(h, status, zenohOptions(s))
	if err != nil {
		return fronts, err
	}
	return append(fronts, front), nil
}
