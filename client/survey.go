// Surveys: a link asks the hubs behind it for their status, and so learns which have come
// and gone. The question travels in the same queue as sent chunks, behind them.

package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"slimhub/internal/wakeup"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	surveyEvery   = time.Second
	surveyTimeout = 10 * time.Second
	hubsMax       = 1024 // behind one link; further ones are not used
)

var errLinkDown = errors.New("the connection is down")

// surveyNews is one hub's answer to a survey, or the survey's end.
type surveyNews struct {
	seen     *sighting // nil at the end
	askedAt  time.Time
	complete bool // at the end: whoever has not answered is not there
}

// hurry asks for a survey ahead of time. It never waits.
func (l *link) hurry() {
	if !l.hurried.Swap(true) {
		wakeup.Send(l.wake)
	}
}

func (l *link) wants(hub string) bool {
	return l.wanted[0] == wire.AnyHub || slices.Contains(l.wanted, hub)
}

// keepWatch surveys at the given interval, sooner when hurried, and every second while it knows no hub.
func (l *link) keepWatch(ctx context.Context, user linkUser, every time.Duration) {
	timer := time.NewTimer(every)
	defer timer.Stop()
	askedAt, unfinished := l.survey(), true
	for {
		pause := every
		if len(l.hubs) == 0 {
			pause = min(pause, surveyEvery)
		}
		if l.hurried.Load() {
			pause = tick
		}
		if unfinished {
			// Surveys overlap, since a frozen hub holds one open until it times out.
			pause = max(pause, surveyEvery)
		}
		timer.Reset(jitter(pause) - time.Since(askedAt))
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			askedAt, unfinished = l.survey(), true
		case <-l.wake:
			for _, n := range l.takeNews() {
				if n.seen != nil {
					l.hubAnswered(n.seen, user)
					continue
				}
				l.surveyEnded(n, user)
				unfinished = unfinished && !n.askedAt.Equal(askedAt)
			}
		}
	}
}

// survey asks the wanted hubs for their status, and returns when it began.
func (l *link) survey() time.Time {
	l.hurried.Store(false)
	askedAt := time.Now()
	var open atomic.Int32
	var incomplete atomic.Bool
	answer := func(reply zen.Reply) {
		status, err := parseStatus(reply)
		if err != nil {
			incomplete.Store(true)
			return
		}
		reported := l.report(surveyNews{seen: newSighting(status, askedAt)})
		if !reported {
			incomplete.Store(true)
		}
	}
	end := func() {
		if open.Add(-1) == 0 {
			l.report(surveyNews{askedAt: askedAt, complete: !incomplete.Load() && time.Since(askedAt) < surveyTimeout})
		}
	}
	open.Store(int32(len(l.wanted)))
	for _, hub := range l.wanted {
		if err := l.session.Ask(zen.Request{Key: wire.StatusKey(hub), Timeout: surveyTimeout}, answer, end); err != nil {
			end()
		}
	}
	return askedAt
}

// report hands news from a callback to the link's goroutine, unless too much is waiting.
func (l *link) report(n surveyNews) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.news) > hubsMax {
		return false
	}
	l.news = append(l.news, n)
	wakeup.Send(l.wake)
	return true
}

func (l *link) takeNews() []surveyNews {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.news
	l.news = nil
	return taken
}

func (l *link) hubAnswered(seen *sighting, user linkUser) {
	before, known := l.hubs[seen.identity]
	if known && seen.askedAt.Before(before.askedAt) || !known && len(l.hubs) == hubsMax {
		return
	}
	if !known {
		l.setProblem(nil)
		l.log.Info("hub found", "hub", seen.hub)
		for other := range l.hubs {
			if other.hub == seen.hub && other.ring != seen.ring {
				l.log.Warn("a hub's ring was replaced, or two hubs have one id and each needs its own --hub-id", "hub", seen.hub)
			}
		}
	}
	l.hubs[seen.identity] = seen
	l.copies.note(seen)
	user.found(l, seen, !known)
}

func (l *link) surveyEnded(end surveyNews, user linkUser) {
	for id, seen := range l.hubs {
		if !end.complete || !seen.askedAt.Before(end.askedAt) {
			continue
		}
		delete(l.hubs, id)
		if l.reaches(id.hub) {
			l.log.Info("hub restarted, or one of two with its id has gone", "hub", id.hub)
		} else {
			l.log.Warn("hub lost", "hub", id.hub)
		}
		user.lost(l, id)
	}
	if len(l.hubs) == 0 {
		l.setProblem(l.whyNoHub())
	}
	l.tried.Store(true)
}

// reaches reports whether some hub with this id is behind the link. It is for the link's goroutine.
func (l *link) reaches(hub string) bool {
	for id := range l.hubs {
		if id.hub == hub {
			return true
		}
	}
	return false
}

func (l *link) whyNoHub() error {
	for _, uplink := range l.session.Network().Uplinks {
		if !uplink.Up {
			return cmp.Or(uplink.Cause, errLinkDown)
		}
	}
	return errNoAnswer
}
