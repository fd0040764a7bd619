// This file holds the flags that say which hubs to talk to, for every verb that talks to running ones.

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

type connection struct {
	client.Options
	// roles are those whose credentials the verb can use. With none, it can use any.
	roles   []creds.Role
	listens bool // listens says that the Zenoh file has hubs dial in. It is set by check.
}

func addConnectionFlags(flags *pflag.FlagSet, roles ...creds.Role) *connection {
	c := &connection{roles: roles}
	c.Log = slog.New(slog.NewTextHandler(program.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	flags.Var((*commaList)(&c.Connect), "connect", "connect to the hub or router at this Zenoh `ENDPOINT`; repeatable (default "+settings.DefaultEndpoint+")")
	flags.StringVar(&c.CredsFile, "creds", "", "connect with the credentials in this `FILE` from slimfleet: a consumer's or a monitor's leads to the router, and an edge's to its own hub")
	flags.StringVar(&c.ZenohConfigFile, "zenoh-config", "", "read TLS settings and passwords from this Zenoh JSON5 `FILE`")
	flags.Var((*commaList)(&c.Hubs), "hub", "use only the hub with this `ID`; repeatable")
	return c
}

// A commaList is a flag that can be repeated, or given several values with commas between them.
// pflag's own needs encoding/csv, for which the single file has no room.
type commaList []string

func (l *commaList) Type() string   { return "list" }
func (l *commaList) String() string { return strings.Join(*l, ",") }

func (l *commaList) Set(text string) error {
	if text != "" {
		*l = append(*l, strings.Split(text, ",")...)
	}
	return nil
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
	options, _, err := creds.Join(c.CredsFile, zen.Options{Connect: c.Connect, File: c.ZenohConfigFile}, c.roles...)
	if err != nil {
		return usageErrorf("%v", err)
	}
	merged, err := zen.Check(options)
	if err != nil {
		return usageErrorf("%v", err)
	}
	c.listens = len(merged.Listen) > 0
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

// An inquiry is the flags of a verb that asks hubs and prints their answers.
type inquiry struct {
	*connection
	json    bool
	timeout time.Duration
}

func addInquiryFlags(flags *pflag.FlagSet, jsonUsage string, roles ...creds.Role) *inquiry {
	q := &inquiry{connection: addConnectionFlags(flags, roles...)}
	flags.DurationVar(&q.timeout, "timeout", 5*time.Second, "wait this `TIME` for each answer")
	flags.BoolVar(&q.json, "json", false, jsonUsage)
	return q
}

func (q *inquiry) open() (*fleet.Fleet, error) {
	if q.timeout <= 0 {
		return nil, usageErrorf("--timeout must be more than 0")
	}
	if err := q.check(); err != nil {
		return nil, err
	}
	return fleet.New(reach.Options{Connect: q.Connect, ZenohConfigFile: q.ZenohConfigFile, CredsFile: q.CredsFile, Hubs: q.Hubs}, q.timeout)
}

// withHubs surveys the hubs and, if any answers, calls use while they are connected.
func (q *inquiry) withHubs(ctx context.Context, use func(survey) error) error {
	hubs, err := q.open()
	if err != nil {
		return err
	}
	defer hubs.Close()
	s := takeSurvey(ctx, hubs)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(s.hubs) == 0:
		return s.absenceError()
	}
	return use(s)
}
