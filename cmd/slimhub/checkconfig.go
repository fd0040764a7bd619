// This file is the check-config verb, and the check of the settings that serve shares with it.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/front/nhsp"
	"slimhub/cmd/slimhub/internal/front/zenoh"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/hub"
	"slimhub/internal/program"
	"slimhub/internal/zen"
)

func init() {
	register(verb{
		name: "check-config", rank: 70,
		summary: "validate the settings and print them as they would apply",
		about: `Reads the flags, SLIMHUB_* variables and file as serve would. Prints the result as a
settings file, with the source of each value, or lists every mistake and exits with 2.
It opens neither the data folder nor a port, so it is safe beside a running hub.`,
		examples: `slimhub check-config -c /etc/slimhub/slimhub.toml
slimhub check-config --capacity 50GiB --on-full reject --ttl 0 > hub.toml`,
		setup: func(set *pflag.FlagSet) action {
			flags := settings.AddFlags(set)
			return func(context.Context, []string) error { return checkConfig(flags) }
		},
	})
}

func checkConfig(flags *settings.Flags) error {
	s, err := loadSettings(flags)
	if err != nil {
		return err
	}
	// Zenoh's own file supplies what the settings leave unsaid.
	o := zenohOptions(s)
	merged, err := zen.Check(zen.Options{Hub: true, Mode: o.Mode, Listen: o.Listen, Connect: o.Connect, Scouting: o.Scouting, File: o.ZenohConfigFile, Identity: o.Identity})
	if err != nil {
		return err
	}
	s.Mode, s.Listen, s.Connect = merged.Mode, merged.Listen, merged.Connect
	printWarnings(s.Warnings)
	printWarnings(merged.Warnings)
	for _, endpoint := range merged.Unprotected {
		_, _ = fmt.Fprintf(program.Stderr, "slimhub: warning: anyone who reaches %s can send, read and confirm chunks; see --zenoh-config\n", settings.Locator(endpoint))
	}
	return printOut(s.TOML() + plan(s.Hub))
}

// plan is a comment on what the sizes cost. It speaks of a new ring, since the folder is not opened.
func plan(o hub.Options) string {
	chunks, memoryBytes, err := o.Plan()
	if err != nil { // the sizes may still suit the ring that is there
		return fmt.Sprintf("\n# No new ring can be made with these settings: %v\n", err)
	}
	return fmt.Sprintf("\n# A new ring with these settings holds up to %d chunks, whose index takes %.1f MB of memory.\n", chunks, float64(memoryBytes)/1e6)
}

func printWarnings[Warning any](warnings []Warning) {
	for _, warning := range warnings {
		_, _ = fmt.Fprintln(program.Stderr, "slimhub: warning:", warning)
	}
}

// loadSettings returns settings that the store and every front end accept, or all that is wrong with them.
func loadSettings(flags *settings.Flags) (*settings.Settings, error) {
	s, mistakes := settings.Load(flags, os.Environ())
	mistakes = append(mistakes, s.JoinFleet()...)
	mistakes = append(mistakes, blame(s, "zenoh-config", zenoh.Check(zenohOptions(s)))...)
	if s.NHSP != "" {
		mistakes = append(mistakes, blame(s, "nhsp", nhsp.Check(nhspOptions(s)))...)
	}
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return s, nil
}

// blame says where each of the errors joined in err was set. One that names no setting goes to flag.
func blame(s *settings.Settings, flag string, err error) (mistakes settings.Mistakes) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			mistakes = append(mistakes, blame(s, flag, one)...)
		}
	} else if bad, ok := errors.AsType[*hub.OptionError](err); ok {
		mistakes = append(mistakes, s.Blame(bad.Option, bad.Problem))
	} else if err != nil {
		mistakes = append(mistakes, s.Blame(flag, err.Error()))
	}
	return mistakes
}

func zenohOptions(s *settings.Settings) zenoh.Options {
	o := zenoh.Options{
		HubID: s.HubID, Connect: s.Connect, Scouting: s.Scouting, SharedKey: s.SharedKey,
		ZenohConfigFile: s.ZenohConfig, FrameFormat: s.FrameFormat, Log: s.Hub.Log, Identity: s.Identity, Lease: s.Lease,
		UplinkBytesPerSecond: s.UplinkRate,
	}
	// A default of ours must not override Zenoh's own file.
	if s.IsSet("mode") {
		o.Mode = s.Mode
	}
	if s.IsSet("max-connections") {
		o.MaxConnections = s.MaxConnections
	}
	if s.IsSet("listen") {
		o.Listen = s.Listen
	}
	return o
}

func nhspOptions(s *settings.Settings) nhsp.Options {
	return nhsp.Options{Addr: s.NHSP, TokenFile: s.NHSPTokenFile, CertFile: s.NHSPCert, KeyFile: s.NHSPKey, Log: s.Hub.Log}
}
