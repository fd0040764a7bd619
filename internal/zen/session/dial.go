// Dialling uplinks, and dialling them again whenever they end.

package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/config"
	"slimhub/internal/zen/link"
)

const (
	// firstDialWait is how long a peer's Open waits for its uplinks, so that its first message usually has a way to go.
	firstDialWait = 500 * time.Millisecond
	// reminderInterval is how often an uplink that stays down for one reason is logged again.
	reminderInterval = time.Minute

	// In a long outage of a remote uplink, the pause between attempts grows to one part in outageShare
	// of the outage, until they cost no more than dailyDialBytes.
	outageShare    = 30
	dailyDialBytes = 1_000_000
	// unansweredBytes is about what an attempt costs before any handshake: looking the name up, and SYNs.
	unansweredBytes = 500
	day             = 24 * time.Hour
)

var errNotTried = errors.New("it has not been tried yet")

// A dialler keeps one link open, to the first of its endpoints that answers.
type dialler struct {
	*Session
	// first and end bound its endpoints among the session's uplinks.
	first, end int
	loggedAt   time.Time
	// downSince is when the outage began, and attemptBytes what the last round of attempts cost.
	downSince    time.Time
	attemptBytes uint64
	// metRouter says that it has had a link to a router.
	metRouter bool
}

// dial starts the diallers. A client has one for all its endpoints, since it can have only one gateway.
func (s *Session) dial() error {
	s.mu.Lock()
	for _, endpoint := range s.config.Uplinks {
		s.uplinks = append(s.uplinks, api.Uplink{Endpoint: endpoint.Name, Cause: errNotTried})
	}
	s.mu.Unlock()
	if s.role == codec.Client {
		d := &dialler{Session: s, downSince: time.Now(), end: len(s.config.Uplinks)}
		// The caller reports a first failure.
		n, at, err := d.tryEach(false)
		if err == nil {
			s.running.Go(func() { d.keepOpen(n, at) })
		}
		return err
	}
	var trying sync.WaitGroup
	for i := range s.config.Uplinks {
		trying.Add(1)
		s.running.Go(func() {
			d := &dialler{Session: s, downSince: time.Now(), first: i, end: i + 1}
			d.keepOpen(d.tryOrShare(trying.Done))
		})
	}
	tried, cancel := context.WithTimeout(s.closing, firstDialWait)
	go func() {
		trying.Wait()
		cancel()
	}()
	<-tried.Done()
	return nil
}

// keepOpen serves n, if there is one, and every link after it.
func (d *dialler) keepOpen(n *neighbour, at int) {
	triedAt := time.Now()
	for pause := d.config.RetryMin; ; pause = min(2*pause, d.pauseMax()) {
		if n != nil {
			began := time.Now()
			cause := n.serve()
			if errors.Is(cause, link.ErrBroken) {
				d.events.broken.total.Add(1)
			}
			if triedAt = time.Now(); triedAt.Sub(began) > d.config.RetryMax {
				pause, d.downSince = d.config.RetryMin, triedAt
			}
			d.report(at, cause, true)
		}
		// The random half keeps a fleet that lost its hub from coming back in step.
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1) - time.Since(triedAt)):
		case <-d.closing.Done():
			return
		}
		triedAt = time.Now()
		n, at = d.tryOrShare(func() {})
	}
}

// pauseMax is the longest pause at this point of an outage. The mean pause is three quarters of it.
func (d *dialler) pauseMax() time.Duration {
	if d.config.RetryFixed || d.attemptBytes == 0 {
		return d.config.RetryMax
	}
	frugal := day / dailyDialBytes * time.Duration(d.attemptBytes) * 4 / 3
	return max(d.config.RetryMax, min(time.Since(d.downSince)/outageShare, frugal))
}

// dailyCost is what the attempts cost at their present pace, in MB a day.
func (d *dialler) dailyCost() string {
	return fmt.Sprintf("%.1f", float64(d.attemptBytes)*float64(day)/float64(d.pauseMax()*3/4)/1e6)
}

// tryOrShare makes one attempt, and then calls tried. If another link leads to that node already,
// the uplink counts as up, and tryOrShare returns when that link ends.
func (d *dialler) tryOrShare(tried func()) (*neighbour, int) {
	n, at, err := d.tryEach(true)
	tried()
	if linked, ok := errors.AsType[linkedError](err); ok {
		<-linked.released
		d.downSince = time.Now()
		d.report(d.first, errors.New("the link that it shared has ended"), true)
	}
	return n, at
}

func (d *dialler) tryEach(logFailure bool) (n *neighbour, at int, err error) {
	var failures []error
	d.attemptBytes = 0
	for at = d.first; at < d.end; at++ {
		bill := &d.bills[at]
		before := bill.InBytes.Load() + bill.OutBytes.Load()
		n, err = d.try(at)
		if !d.config.Uplinks[at].IsLocal() {
			d.attemptBytes += unansweredBytes + bill.InBytes.Load() + bill.OutBytes.Load() - before
		}
		if _, shared := errors.AsType[linkedError](err); shared {
			d.report(at, nil, true)
			return nil, at, err
		}
		d.report(at, err, logFailure || err == nil)
		if err == nil {
			return n, at, nil
		}
		failures = append(failures, fmt.Errorf("connect to %s: %w", d.config.Uplinks[at].Name, err))
	}
	return nil, at, errors.Join(failures...)
}

func (d *dialler) try(at int) (n *neighbour, err error) {
	c, endpoint := d.config, d.config.Uplinks[at]
	if err := d.identify(&endpoint); err != nil {
		return nil, err
	}
	connecting, stop := context.WithTimeout(d.closing, c.OpenTimeout)
	conn, err := connect(connecting, endpoint)
	stop()
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err // without the address, which the caller adds
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrUnreachable, err)
	}
	defer context.AfterFunc(d.closing, func() { _ = conn.Close() })()
	o := d.linkOptions(endpoint)
	o.Role, o.Timeout, o.User, o.Password = max(d.role, codec.Peer), c.OpenTimeout, c.User, c.Password
	o.Bill, o.Cap = &d.bills[at], d.uplinkCap
	if d.takesFreshID(endpoint) {
		o.ID = randomID()
	}
	var held reservation
	var refusedHere error
	o.Admit = func(remote link.Remote) error {
		held, refusedHere = d.reserve(remote)
		return refusedHere
	}
	defer func() {
		if err != nil {
			d.cancel(held)
		}
	}()
	l, err := link.Dial(conn, o)
	if refusedHere != nil || errors.Is(err, link.ErrNoAnswer) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrTurnedAway, err)
	}
	d.metRouter = l.Remote.Role == codec.Router
	if d.onUplink != nil {
		d.onUplink()
	}
	return d.attach(l, endpoint, o.Role, held, true, d.dialledPolicy())
}

// takesFreshID reports whether to dial under a new id, since a node refuses one whose old link it still believes in.
// Only a peer that might dial this session in turn must see the lasting id, or there would be two links.
func (d *dialler) takesFreshID(endpoint config.Endpoint) bool {
	outOfReach := !endpoint.IsLocal() && !slices.ContainsFunc(d.config.Listeners, func(e config.Endpoint) bool { return !e.IsLocal() })
	return d.config.ID == nil && (d.role == codec.Client || d.metRouter || outOfReach)
}

// report notes that an uplink is up, or why it is not, and logs a change.
func (d *dialler) report(at int, cause error, log bool) {
	d.mu.Lock()
	was := d.uplinks[at]
	d.uplinks[at].Up, d.uplinks[at].Cause = cause == nil, cause
	d.mu.Unlock()
	es := &d.events
	switch {
	case !log || d.closing.Err() != nil:
		return
	case cause == nil:
		es.note(&es.uplink, slog.LevelInfo, "uplink is up", "endpoint", was.Endpoint)
	case was.Up || !errors.Is(stage(cause), stage(was.Cause)) || time.Since(d.loggedAt) > reminderInterval:
		attributes := []any{"endpoint", was.Endpoint, "cause", cause}
		if pause := d.pauseMax(); pause > d.config.RetryMax {
			attributes = append(attributes, "pause_up_to", pause.Round(time.Second), "dialling_mb_a_day", d.dailyCost())
		}
		es.note(&es.uplink, slog.LevelWarn, "uplink is down, and will be tried again", attributes...)
	default:
		return
	}
	d.loggedAt = time.Now()
}

// stage is how far a failed attempt got. The rest of its cause may differ each time, as in a port's number.
func stage(cause error) error {
	for _, known := range []error{api.ErrUnreachable, api.ErrTurnedAway, errNotTried} {
		if errors.Is(cause, known) {
			return known
		}
	}
	return nil
}
