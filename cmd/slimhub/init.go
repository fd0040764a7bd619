// This file is the init verb: it creates a ring, for a hub that is told never to do so itself.

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/hub"
	"slimhub/internal/program"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "init", rank: 48,
		summary: "create a ring, for a hub that runs with --require-ring",
		about: `Takes the settings of serve, creates the ring that they describe, and exits. It opens no port, and
refuses a folder that has a ring. Run it once, as the hub's user, while the data disk is mounted.`,
		examples: `slimhub init -c /etc/slimhub/slimhub.toml -s /var/lib/slimhub
slimhub init -s /srv/ring --capacity 100GiB`,
		setup: func(set *pflag.FlagSet) action {
			flags := settings.AddFlags(set)
			return func(context.Context, []string) error { return createRing(flags) }
		},
	})
}

func createRing(flags *settings.Flags) error {
	s, err := loadSettings(flags)
	if err != nil {
		return err
	}
	switch report, err := hub.Check(hub.CheckOptions{Dir: s.Hub.Dir}); {
	case err == nil:
		return fmt.Errorf("%s already holds ring %s", s.Hub.Dir, wire.FormatID(report.RingID))
	case !errors.Is(err, hub.ErrNoRing) && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	printWarnings(s.Warnings)
	s.Hub.RequireRing, s.Hub.Log = false, s.Logger(program.Stderr)
	h, err := hub.Open(s.Hub)
	if err != nil {
		return err
	}
	status := h.Status()
	if err := h.Close(); err != nil {
		return err
	}
	return printOut(fmt.Sprintf("created ring %s of %s in %s\n", wire.FormatID(status.RingID), program.Size(status.CapacityBytes), s.Hub.Dir))
}
