// This file tells systemd that the hub is ready, alive or stopping.

package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// notifySystemd does nothing where $NOTIFY_SOCKET is not set.
func notifySystemd(log *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("cannot notify systemd", "state", state, "error", err)
	}
}

// feedWatchdog returns when ctx ends. Until then it tells systemd's watchdog, if the unit has one,
// each time that alive says yes. A hub in which alive hangs is restarted too.
func feedWatchdog(ctx context.Context, log *slog.Logger, alive func() bool) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		log.Warn("cannot read the watchdog's settings", "error", err)
	}
	for ticks := time.Tick(limit / 4); ; { // with no watchdog the limit is 0, and no tick comes
		select {
		case <-ticks:
			if alive() {
				notifySystemd(log, daemon.SdNotifyWatchdog)
			}
		case <-ctx.Done():
			return
		}
	}
}
