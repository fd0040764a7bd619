// This file holds what status, send and recv share: the flags that say which hubs to talk to.

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

type connection struct{ client.Options }

func addConnectionFlags(flags *pflag.FlagSet) *connection {
	c := &connection{}
	c.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	flags.StringSliceVar(&c.Connect, "connect", nil, "Zenoh `ENDPOINT` of a hub or router; repeatable (default "+settings.DefaultEndpoint+")")
	flags.StringVar(&c.ZenohConfigFile, "zenoh-config", "", "Zenoh JSON5 `FILE`, for TLS and passwords")
	flags.StringSliceVar(&c.Hubs, "hub", nil, "use only the hub with this `ID`; repeatable")
	return c
}

// check tells a wrong command line from a hub that is not there.
func (c *connection) check() error {
	for _, endpoint := range c.Connect {
		if err := settings.CheckEndpoint(endpoint); err != nil {
			return usageErrorf("--connect: %v", err)
		}
	}
	for _, id := range c.Hubs {
		if err := wire.CheckHubID(id); err != nil {
			return usageErrorf("--hub: %v", err)
		}
	}
	if _, err := zen.Check(zen.Options{Connect: c.Connect, File: c.ZenohConfigFile}); err != nil {
		return usageErrorf("%v", err)
	}
	return nil
}

// findHubs returns the status of at least one hub, or says where it looked.
func (c *connection) findHubs(ctx context.Context) ([]client.HubStatus, error) {
	hubs, err := client.Status(ctx, c.Options)
	if errors.Is(err, client.ErrNoHub) && len(c.Hubs) > 0 {
		return nil, fmt.Errorf("looking for %s: %w", strings.Join(c.Hubs, ", "), err)
	}
	return hubs, err
}
