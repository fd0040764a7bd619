package watch

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/cmd/slimfleet/internal/router"
	"slimhub/internal/creds"
	"slimhub/internal/wire"
	"slimhub/internal/zen/api"
)

// A scene is a router with one edge, which a test changes as time passes.
type scene struct {
	t     *testing.T
	watch *Watch

	mu       sync.Mutex
	entry    folder.Entry
	presence router.Presence
	status   wire.Status
	mute     bool
	asked    int
}

func newScene(t *testing.T, stateFile string) *scene {
	s := &scene{t: t, entry: folder.Entry{Name: "edge-1", Role: creds.Edge, Generation: 1}}
	s.status = wire.Status{HubID: "edge-1", Level: wire.Normal, InstanceID: "first"}
	var err error
	s.watch, err = Open(Options{Router: s, StateFile: stateFile, AskEvery: DefaultAskEvery, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *scene) Network() api.Network { return api.Network{} }

func (s *scene) Review() router.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	return router.View{List: folder.List{"edge-1": s.entry}, Nodes: map[string]router.Presence{"edge-1": s.presence}}
}

func (s *scene) Get(_ context.Context, _ api.Request, handle func(api.Reply)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	payload, err := json.Marshal(s.status)
	if !s.mute {
		handle(api.Reply{Payload: payload})
	}
	return err
}

func (s *scene) link() {
	s.presence.Linked, s.presence.Links, s.presence.LastHeard = true, s.presence.Links+1, time.Now()
}

// pass lets time go by, with a review and a call of each every second. It returns how often the node was asked.
func (s *scene) pass(span time.Duration, each ...func()) (asked int) {
	before := s.asked
	for range span / time.Second {
		time.Sleep(time.Second)
		for _, change := range each {
			change()
		}
		s.watch.review(time.Now())
		s.watch.askThoseDue(s.t.Context(), time.Now())
		s.watch.asking.Wait()
	}
	return s.asked - before
}

func (s *scene) node() Node { return s.watch.Report().Nodes[0] }

func inScene(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) { test(t, newScene(t, filepath.Join(t.TempDir(), "state.json"))) })
}

func TestANodeIsAskedSeldomUnlessSomethingMoves(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		want := func(what string, got, want int) {
			t.Helper()
			if got != want {
				t.Errorf("%s: asked %d times, want %d", what, got, want)
			}
		}
		want("with no link", s.pass(time.Hour), 0)
		s.link()
		want("as it dials", s.pass(time.Second), 1)
		want("an idle hour of keep-alives", s.pass(time.Hour, func() { s.presence.BytesIn += 10 }), 4)
		want("a busy minute", s.pass(time.Minute, func() { s.presence.BytesIn += 1 << 20 }), 4)
		s.status.PendingChunks = 1
		s.pass(DefaultAskEvery)
		want("an hour with a backlog", s.pass(time.Hour), 12)
		s.mute = true
		s.link()
		want("its first hour with no answer", s.pass(time.Hour), 13)
		s.watch.options.AskEvery = 0
		s.link()
		want("with no page to show it on", s.pass(time.Hour), 0)
	})
}

func TestEachKindOfTroubleIsNamed(t *testing.T) {
	for want, cause := range map[string]func(*scene){
		"ok":          func(*scene) {},
		"silent":      func(s *scene) { s.presence.Linked = false },
		"refused":     func(s *scene) { s.presence.Linked, s.presence.Refused = false, time.Now() },
		"old file":    func(s *scene) { s.presence.Refused = time.Now() },
		"revoked":     func(s *scene) { s.entry.Revoked = true },
		"expired":     func(s *scene) { s.entry.Expires = time.Now() },
		"expiring":    func(s *scene) { s.entry.Expires = time.Now().AddDate(0, 0, 29) },
		"flapping":    func(s *scene) { s.pass(flappingLinks*time.Second, s.link) },
		"no status":   func(s *scene) { s.status.HubID = "edge-2" },
		"stalled":     func(s *scene) { s.status.Stalled = true },
		"full":        func(s *scene) { s.status.Level = wire.Critical },
		"draining":    func(s *scene) { s.status.Level, s.status.Draining = wire.Critical, true },
		"filling":     func(s *scene) { s.status.Level = wire.Warning },
		"lost chunks": func(s *scene) { s.status.EvictedTotal = 1 },
		"behind":      func(s *scene) { s.status.PendingChunks, s.status.OldestPendingRealAgeS = 1, 3601 },
	} {
		inScene(t, func(t *testing.T, s *scene) {
			if got := s.node().State; got != "never dialled" {
				t.Errorf("before its first link it is %q", got)
			}
			s.link()
			cause(s)
			s.pass(10 * time.Second)
			if got := s.node().Verdict; got.State != want {
				t.Errorf("got %+v, want %q", got, want)
			}
		})
	}
}

func TestLossesAndTrafficOutlastRestartsOfBothEnds(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		for _, step := range []struct {
			instance      string
			evicted, want uint64
		}{{"first", 5, 5}, {"first", 7, 7}, {"second", 1, 8}, {"second", 1, 8}} {
			s.status.InstanceID, s.status.EvictedTotal = step.instance, step.evicted
			s.link()
			s.presence.BytesIn += 100
			if s.pass(time.Second); s.node().Lost != step.want {
				t.Errorf("after %+v it has lost %d", step, s.node().Lost)
			}
		}
		before := s.node()
		if err := s.watch.save(); err != nil {
			t.Fatal(err)
		}
		again := newScene(t, s.watch.options.StateFile)
		if n := again.node(); n.State != "silent" || !n.LastSeen.Equal(before.LastSeen) || !maps.Equal(n.Hourly, before.Hourly) {
			t.Errorf("after a restart: %+v", n)
		}
		again.status = s.status
		again.link()
		again.presence.BytesIn = 50
		again.pass(time.Second)
		if n := again.node(); n.Lost != 8 || n.BytesIn != 450 || n.DayBytes(time.Now()) != 450 || n.DayBytes(time.Now().Add(25*time.Hour)) != 0 {
			t.Errorf("lost %d, and %d bytes, of which %d in a day", n.Lost, n.BytesIn, n.DayBytes(time.Now()))
		}
	})
}

func TestWhatIsKeptOfANodeIsBounded(t *testing.T) {
	var r Record
	began := time.Unix(1e9, 0)
	now := began
	for ; now.Sub(began) < 48*time.Hour; now = now.Add(15 * time.Minute) {
		r.addStatus(wire.Status{}, now)
		r.addTraffic(1, 1, now)
	}
	for range 240 { // a busy hour
		now = now.Add(15 * time.Second)
		r.addStatus(wire.Status{Version: strings.Repeat("é", 30000)}, now)
	}
	if len(r.Backlog) != pointsMax || len(r.Hourly) > dayHours || len(r.Status.Version) > textBytesMax {
		t.Errorf("%d points, %d hours and a text of %d bytes", len(r.Backlog), len(r.Hourly), len(r.Status.Version))
	}
	if span := now.Sub(time.Unix(r.Backlog[0].At, 0)); span > HistorySpan || span < HistorySpan-15*time.Minute {
		t.Errorf("the points span %v", span)
	}
}

func TestADamagedHistoryIsSetAside(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	if err := os.WriteFile(path, []byte(`{"edge-1":{"last`), 0o600); err != nil {
		t.Fatal(err)
	}
	state := newScene(t, path).node().State
	if kept, err := os.ReadFile(path + ".damaged"); state != "never dialled" || string(kept) != `{"edge-1":{"last` {
		t.Errorf("the node is %q, and the file kept has %q: %v", state, kept, err)
	}
}
