// The verbs for the router's machine: serve, and zenohd for those who run Zenoh's own router.

package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/pflag"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/cmd/slimfleet/internal/router"
	"slimhub/cmd/slimfleet/internal/watch"
	"slimhub/cmd/slimfleet/internal/web"
	"slimhub/internal/program"
)

// onRouter adds --listen, and returns an action that opens the router's folder for run.
func onRouter(flags *pflag.FlagSet, run func(ctx context.Context, dir *folder.Router, endpoints []string) error) action {
	listen := flags.StringSlice("listen", nil, "`ENDPOINT` to listen on, such as tls/0.0.0.0:7447; repeatable (default: every address, on the port that members dial)")
	return func(ctx context.Context, path string, _ []string) error {
		dir, err := folder.OpenRouter(path)
		if err != nil {
			return err
		}
		endpoints, err := listenEndpoints(*listen, dir.Creds.Routers)
		if err != nil {
			return err
		}
		return run(ctx, dir, endpoints)
	}
}

func setupZenohd(flags *pflag.FlagSet) action {
	return onRouter(flags, func(_ context.Context, dir *folder.Router, endpoints []string) error {
		text, err := router.ZenohdConfig(dir, endpoints)
		if err != nil {
			return err
		}
		return printOut("%s", text)
	})
}

type serveFlags struct {
	http, state string
	askEvery    time.Duration
}

func setupServe(flags *pflag.FlagSet) action {
	var f serveFlags
	run := onRouter(flags, f.serve)
	flags.StringVar(&f.http, "http", "", "`ADDRESS` for the page and /metrics; a port alone, such as 9448, is on loopback")
	flags.StringVar(&f.state, "state", "", "`DIR` for the nodes' history (default: $STATE_DIRECTORY, else slimfleet in $XDG_STATE_HOME or ~/.local/state)")
	flags.DurationVar(&f.askEvery, "ask-every", watch.DefaultAskEvery, "`TIME` between questions to an idle node, each of which costs it 2 KB; a busy one is asked more often")
	return run
}

func (f *serveFlags) serve(ctx context.Context, dir *folder.Router, endpoints []string) (err error) {
	if f.askEvery < time.Second {
		return usageErrorf("--ask-every must be at least 1s")
	}
	if f.http != "" {
		if f.http, err = httpAddress(f.http); err != nil {
			return err
		}
	}
	if f.state == "" {
		if f.state, err = defaultStateDir(); err != nil {
			return err
		}
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40) // the heap is mostly links' buffers, which are cheap to collect around
	}
	log := slog.New(slog.NewTextHandler(program.Stderr, nil))
	r, err := router.Open(dir, endpoints, log)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }() // a router holds no chunk, so a peer that does not read loses nothing
	options := watch.Options{Router: r, StateFile: filepath.Join(f.state, folder.FleetID(dir.Creds)+".json"), Log: log}
	if f.http != "" { // otherwise nobody would see what the nodes paid to say
		options.AskEvery = f.askEvery
	}
	w, err := watch.Open(options)
	if err != nil {
		return err
	}
	if f.http != "" {
		server, err := web.Start(f.http, w.Report, log)
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }() // it only reads
	}
	log.Info("ready", "version", version, "listen", endpoints, "history", options.StateFile)
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		log.Warn("cannot notify systemd", "error", err)
	}
	err = w.Run(ctx)
	log.Info("stopping", "cause", context.Cause(ctx))
	return err
}

// defaultStateDir is not in the router's folder, which is replaced by each new copy.
func defaultStateDir() (string, error) {
	if dir := os.Getenv("STATE_DIRECTORY"); dir != "" {
		return filepath.SplitList(dir)[0], nil
	}
	home, err := os.UserHomeDir()
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" && err != nil {
		return "", fmt.Errorf("%w: name a folder for the nodes' history with --state", err)
	}
	return filepath.Join(cmp.Or(base, filepath.Join(home, ".local", "state")), "slimfleet"), nil
}
