//go:build cgo && !purego && !goengine

// Watching a session's links from outside: which uplinks are up, why one is not, and how many connections there are.

package zenohc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/config"
)

const (
	pollPeriod = 2 * time.Second
	// loggedPollPeriod replaces pollPeriod for uplinks, where there is a log to tell.
	loggedPollPeriod = 500 * time.Millisecond
	// A link that is down is probed at once, after secondProbeDelay when Zenoh has retried, and then every laterProbeDelay.
	secondProbeDelay = config.DefaultRetryMax + time.Second
	laterProbeDelay  = 30 * time.Second
)

var errLinkLost = errors.New("the link was lost")

type linkWatcher struct {
	config     *config.Config
	log        *slog.Logger
	neighbours func() int
	listening  []address
	stop       context.CancelFunc

	mu      sync.Mutex
	uplinks []api.Uplink
}

func watchLinks(c *config.Config, log *slog.Logger, neighbours func() int) *linkWatcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &linkWatcher{config: c, log: cmp.Or(log, slog.New(slog.DiscardHandler)), neighbours: neighbours, stop: stop}
	for _, e := range c.Listeners {
		w.listening = append(w.listening, resolve(ctx, e)...)
	}
	if len(w.listening) > 0 {
		for s := range listSockets(true).sockets {
			if s.listens && slices.Contains(w.listening, s.local) {
				s.limitStalls() // accepted sockets inherit it
			}
		}
		if log != nil {
			go w.watchLimit(ctx)
		}
	}
	for _, e := range c.Uplinks {
		w.uplinks = append(w.uplinks, api.Uplink{Endpoint: e.Name})
	}
	period := pollPeriod
	if log != nil {
		period = loggedPollPeriod
	}
	for i, e := range c.Uplinks {
		go (&uplinkWatcher{linkWatcher: w, index: i, endpoint: e, period: period}).run(ctx)
	}
	return w
}

// Network implements [api.Session]. It counts the connections of TCP, TLS and Unix sockets, some perhaps still in their handshake.
func (s *Session) Network() api.Network {
	if !s.inUse.TryRLock() {
		return api.Network{}
	}
	defer s.inUse.RUnlock()
	return s.links.network()
}

// hasOneLink reports whether any neighbour must be at the one uplink. Then no socket needs looking at.
func (w *linkWatcher) hasOneLink() bool {
	return len(w.config.Uplinks) == 1 && len(w.config.Listeners) == 0 && !w.config.Scouts
}

func (w *linkWatcher) network() api.Network {
	neighbours := w.neighbours()
	w.mu.Lock()
	n := api.Network{Uplinks: slices.Clone(w.uplinks), CertificateExpiry: w.config.CertificateExpiry}
	w.mu.Unlock()
	for i := range n.Uplinks {
		u := &n.Uplinks[i]
		u.Up = neighbours > 0 && (u.Up || w.hasOneLink())
		if u.Up {
			u.Cause = nil
			n.Connections++
		}
	}
	if len(w.listening) > 0 {
		for s := range listSockets(false).sockets {
			if !s.listens && slices.ContainsFunc(w.listening, func(a address) bool { return a.covers(s.local) }) {
				n.Connections++
			}
		}
	}
	n.Connections = max(n.Connections, neighbours)
	return n
}

func (w *linkWatcher) watchLimit(ctx context.Context) {
	for full := false; sleep(ctx, pollPeriod); {
		wasFull := full
		full = w.network().Connections >= w.config.MaxConnections
		if full && !wasFull {
			w.log.Warn("at the limit on connections: new ones are refused", "limit", w.config.MaxConnections)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (running bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// An uplinkWatcher follows one uplink, on a goroutine of its own.
type uplinkWatcher struct {
	*linkWatcher
	index    int
	endpoint config.Endpoint
	period   time.Duration

	addresses []address
	// lasted says that the last look found a socket that the one before had found too.
	lasted    bool
	state     api.Uplink
	nextProbe time.Time
	// passed says that the last probe found nothing wrong.
	passed bool
}

func (u *uplinkWatcher) run(ctx context.Context) {
	for first := true; ; first = false {
		connected := u.look(ctx)
		switch {
		case ctx.Err() != nil:
		case connected:
			u.nextProbe, u.passed = time.Time{}, false
			u.report(true, nil)
		case !first && time.Now().After(u.nextProbe):
			cause := u.diagnose(ctx)
			if ctx.Err() == nil {
				u.report(false, cause)
			}
		}
		if !sleep(ctx, u.period) {
			return
		}
	}
}

// look reports whether the uplink is connected, and sets the stall timeout on its new sockets. A socket
// proves a link only once it has lasted for a moment.
func (u *uplinkWatcher) look(ctx context.Context) (connected bool) {
	if protocol := u.endpoint.Protocol; protocol != "tcp" && protocol != "tls" && u.endpoint.Network != "unix" {
		return u.neighbours() > 0
	}
	if !u.lasted { // the name may have moved
		u.addresses = resolve(ctx, u.endpoint)
	}
	sockets := listSockets(false)
	u.lasted = false
	for _, a := range u.addresses {
		u.lasted = sockets.connectedTo(a.dialled()) || u.lasted
	}
	return (u.lasted || u.hasOneLink()) && u.neighbours() > 0
}

func (u *uplinkWatcher) diagnose(ctx context.Context) (cause error) {
	delay := laterProbeDelay
	defer func() { u.nextProbe = time.Now().Add(delay) }()
	if cannotProbe(u.endpoint) {
		return errors.New("no link, and libzenohc does not say why")
	}
	cause = probe(ctx, u.endpoint, refusalWait)
	passedBefore := u.passed
	u.passed = cause == nil
	switch {
	case cause != nil:
		return cause
	case passedBefore:
		return api.ErrTurnedAway
	}
	delay = secondProbeDelay
	if u.state.Up {
		return errLinkLost
	}
	return u.state.Cause
}

func (u *uplinkWatcher) report(up bool, cause error) {
	changed := up != u.state.Up || fmt.Sprint(cause) != fmt.Sprint(u.state.Cause)
	u.state = api.Uplink{Endpoint: u.endpoint.Name, Up: up, Cause: cause}
	u.mu.Lock()
	u.uplinks[u.index] = u.state
	u.mu.Unlock()
	switch {
	case changed && up:
		u.log.Info("uplink is up", "endpoint", u.endpoint.Name)
	case changed:
		u.log.Warn("uplink is down", "endpoint", u.endpoint.Name, "cause", cause)
	}
}
