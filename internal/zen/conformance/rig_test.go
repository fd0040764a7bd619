// The engines, their pairings, and the helpers that every test uses.

package conformance

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/session"
)

const patience = 20 * time.Second

type engine struct {
	name string
	try  func(api.Options) (api.Session, error)
}

var engines = []engine{{"Go", func(o api.Options) (api.Session, error) { return session.Open(o) }}}

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // these tests mostly wait
	// No test needs the public authorities, and reading them can outlast a handshake on a loaded machine.
	_, _ = os.Setenv("SSL_CERT_FILE", os.DevNull), os.Setenv("SSL_CERT_DIR", os.DevNull)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e engine) open(t testing.TB, o api.Options) api.Session {
	t.Helper()
	if o.Log == nil {
		path := testcert.File(t, "")
		o.Log = logTo(t, path)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the %s session on %s%s said:\n%s", e.name, o.Listen, o.Connect, must(os.ReadFile(path)))
			}
		})
	}
	s, err := e.try(o)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func logTo(t testing.TB, path string) *slog.Logger {
	f := must(os.Create(path))
	t.Cleanup(func() { _ = f.Close() })
	return slog.New(slog.NewTextHandler(f, nil))
}

func tcp(t testing.TB) []string { return []string{"tcp/" + hubproc.FreeAddress(t)} }

func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func eachEngine(t *testing.T, test func(*testing.T, engine)) {
	t.Parallel()
	for _, e := range engines {
		run(t, e.name, func(t *testing.T) { test(t, e) })
	}
}

func eachPairing(t *testing.T, test func(t *testing.T, listener, dialler engine)) {
	t.Parallel()
	for _, listener := range engines {
		for _, dialler := range engines {
			run(t, dialler.name+"_dials_"+listener.name, func(t *testing.T) { test(t, listener, dialler) })
		}
	}
}

// hubAndClient gives two sessions, joined as slimhub's own programs are.
func hubAndClient(t *testing.T, listener, dialler engine) (hub, client api.Session) {
	endpoint := tcp(t)
	return listener.open(t, api.Options{Listen: endpoint}), dialler.open(t, api.Options{Mode: "client", Connect: endpoint})
}

// eachDirection runs test from a client to its hub, and from a hub to its client, in every pairing.
func eachDirection(t *testing.T, test func(t *testing.T, near, far api.Session)) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		run(t, "to_hub", func(t *testing.T) {
			hub, client := hubAndClient(t, listener, dialler)
			test(t, client, hub)
		})
		run(t, "from_hub", func(t *testing.T) {
			hub, client := hubAndClient(t, listener, dialler)
			test(t, hub, client)
		})
	})
}

func next[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func watch(s api.Session, key string) (<-chan bool, *api.Declaration) {
	changes := make(chan bool, 64)
	return changes, must(s.WatchSubscribers(key, func(matching bool) { changes <- matching }))
}

// watchSettled returns once far has answered the watch. libzenohc sends that answer outside its lock,
// so a subscriber that comes or goes meanwhile can overtake it, and show as a change that never was.
func watchSettled(t testing.TB, near, far api.Session, key string) <-chan bool {
	t.Helper()
	changes, _ := watch(near, key)
	subscribe(t, near, far, "settled", ignore)
	return changes
}

func wantChange(t testing.TB, changes <-chan bool, want bool) {
	t.Helper()
	if next(t, changes) != want {
		t.Fatalf("matching changed to %v", !want)
	}
}

// subscribe returns once from knows of the subscription, and so of all that to declared before it.
func subscribe(t testing.TB, from, to api.Session, key string, handle func(api.Sample)) *api.Declaration {
	t.Helper()
	subscription := must(to.Subscribe(key, handle))
	changes, watching := watch(from, key)
	defer watching.Close()
	wantChange(t, changes, true)
	return subscription
}

func ignore(api.Sample) {}

func collect(into chan<- api.Sample) func(api.Sample) {
	return func(s api.Sample) {
		s.Key, s.Payload, s.Attachment = bytes.Clone(s.Key), bytes.Clone(s.Payload), bytes.Clone(s.Attachment)
		into <- s
	}
}

// answer replies to each get with one payload, on the get's own key.
func answer(payload string) func(api.Query) {
	return func(q api.Query) {
		asker := q.Keep()
		defer asker.Finish()
		_ = asker.Reply(q.Key, []byte(payload), nil)
	}
}

// get spells each reply as "key|payload|attachment", or "error: reason".
func get(t testing.TB, s api.Session, r api.Request) (replies []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, s.Get(ctx, r, func(r api.Reply) {
		text := fmt.Sprintf("%s|%s|%s", r.Key, r.Payload, r.Attachment)
		if r.IsError {
			text = "error: " + r.Key + string(r.Payload)
		}
		replies = append(replies, text)
	}))
	return replies
}

// exchange proves that a put, a get and matching all work from near to far. name keeps its keys apart.
func exchange(t *testing.T, name string, near, far api.Session) {
	t.Helper()
	got, large := make(chan api.Sample, 1), bytes.Repeat([]byte(name), 100_000/len(name))
	defer must(far.Serve(name+"/get/*", answer(string(large)))).Close()
	defer subscribe(t, near, far, name+"/put/*", collect(got)).Close()
	check(t, near.Put([]byte(name+"/put/1"), large, nil, api.QoS{Block: true}))
	if s := next(t, got); string(s.Key) != name+"/put/1" || !bytes.Equal(s.Payload, large) {
		t.Errorf("%s: heard %q with %d bytes", name, s.Key, len(s.Payload))
	}
	if replies := get(t, near, api.Request{Key: name + "/get/1"}); len(replies) != 1 || replies[0] != name+"/get/1|"+string(large)+"|" {
		t.Errorf("%s: the replies are %.60q", name, replies)
	}
}
