// Asking every hub, once, how it is.

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
)

// statusTimeout is how long Status waits for a hub that is connected but silent.
const statusTimeout = 5 * time.Second

// HubStatus describes one hub. It has a field for each figure in the hub's
// status JSON, and encodes as that JSON: HubID is hub_id, and so on.
type HubStatus = wire.Status

// Status returns the status of each hub that answers, sorted by id. It waits for
// a silent one for five seconds, or until ctx ends. If none answers the error is
// [ErrNoHub], which comes at once where nothing listens.
func Status(ctx context.Context, options Options) ([]HubStatus, error) {
	hubs, flushLog, err := options.reach()
	if err != nil {
		return nil, err
	}
	defer flushLog()
	limited, cancel := reach.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var statuses []HubStatus
	for _, seen := range hubs.Survey(limited) {
		statuses = append(statuses, seen.Status)
	}
	go func() {
		_ = hubs.Close() // nothing is queued that matters
		cancel()
	}()
	<-limited.Done() // a stuck peer must not keep the caller past its time
	if len(statuses) > 0 {
		return statuses, nil
	}
	var names []string
	var problems []error
	for _, e := range hubs.Endpoints {
		names, problems = append(names, e.Name), append(problems, e.Problem())
	}
	return nil, fmt.Errorf("%w at %s: %w", ErrNoHub, strings.Join(names, ", "), cmp.Or(ctx.Err(), errors.Join(problems...)))
}
