// This file holds what the verbs on a stopped hub's folder share.

package main

import (
	"context"

	"github.com/spf13/pflag"

	"slimhub/hub"
)

// offlineVerb sets up a verb that checks a folder and shows the report.
func offlineVerb(payloads bool, show func(report hub.Report, asJSON bool) error) func(*pflag.FlagSet) action {
	return func(flags *pflag.FlagSet) action {
		asJSON := flags.Bool("json", false, "print one JSON object")
		return func(ctx context.Context, operands []string) error {
			var report hub.Report
			err := onFolder(ctx, operands[0], "segments checked", func(o hub.CheckOptions) (err error) {
				o.Payloads = payloads
				report, err = hub.Check(o)
				return err
			})
			if err != nil {
				return err
			}
			return show(report, *asJSON)
		}
	}
}

// onFolder shows the progress of work on a folder. It does not wait for the work when ctx ends: that is
// safe against a crash, so it can end with the process.
func onFolder(ctx context.Context, dir, counted string, work func(hub.CheckOptions) error) error {
	done := make(chan error, 1)
	go func() {
		var bar *progress
		err := work(hub.CheckOptions{Dir: dir, Progress: func(total int, bytes int64) {
			if bar == nil {
				bar = startProgress(counted, total)
			}
			bar.add(1, bytes)
		}})
		if bar != nil {
			bar.Finish()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
