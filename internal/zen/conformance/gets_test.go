// Gets and matching, and the errors of every call.

package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"slimhub/internal/zen/api"
)

func TestAKeptGetIsAnsweredLaterAndInOrder(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		must(far.Serve("q/*", func(q api.Query) {
			asker := q.Keep()
			echo := fmt.Sprintf("%s?%s %d", q.Key, q.Parameters, bytes.Count(q.Payload, []byte("x")))
			go func() {
				defer asker.Finish()
				_ = asker.Reply([]byte("q/2"), []byte(echo), []byte("extra"))
				_ = asker.Reply([]byte("q/1"), nil, nil)
				_ = asker.Reply([]byte("q/1"), []byte("again"), nil)
				if asker.Reply([]byte("elsewhere"), nil, nil) == nil {
					t.Error("replied on a key that was not asked for")
				}
				_ = asker.Refuse("no more")
			}()
		}))
		subscribe(t, near, far, "ready", ignore)
		for _, priority := range []api.Priority{api.Normal, api.Urgent, api.Bulk} {
			got := get(t, near, api.Request{Key: "q/*", Parameters: "a=1;b=2", Payload: bytes.Repeat([]byte("x"), 100_000), Priority: priority})
			if want := []string{"q/2|q/*?a=1;b=2 100000|extra", "q/1||", "q/1|again|", "error: no more"}; !slices.Equal(got, want) {
				t.Errorf("priority %d: got %q", priority, got)
			}
		}
	})
}

func TestAGetReachesEveryRemoteQueryableThatMatches(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		must(near.Serve("**", answer("own")))
		must(far.Serve("q/a", answer("exact")))
		must(far.Serve("q/**", answer("wide")))
		must(far.Serve("q/*", func(api.Query) {}))
		must(far.Serve("q/b", answer("other")))
		must(far.Serve("q/a", answer("closed"))).Close()
		subscribe(t, near, far, "ready", ignore)
		got := get(t, near, api.Request{Key: "q/a"})
		slices.Sort(got)
		if !slices.Equal(got, []string{"q/a|exact|", "q/a|wide|"}) {
			t.Errorf("got %q", got)
		}
		if got := get(t, near, api.Request{Key: "nobody"}); got != nil {
			t.Errorf("with no queryable, got %q", got)
		}
	})
}

func TestAGetThatIsNotAnsweredEnds(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		askers := make(chan api.Asker, 3)
		must(far.Serve("q", func(q api.Query) { askers <- q.Keep() }))
		subscribe(t, near, far, "ready", ignore)

		got := get(t, near, api.Request{Key: "q", Timeout: 100 * time.Millisecond})
		if !slices.Equal(slices.Compact(got), []string{"error: Timeout"}) {
			t.Errorf("by its timeout: got %q", got)
		}
		next(t, askers).Finish()

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			asker := <-askers
			cancel()
			<-t.Context().Done()
			asker.Finish()
		}()
		if err := near.Get(ctx, api.Request{Key: "q"}, func(api.Reply) {}); !errors.Is(err, context.Canceled) {
			t.Errorf("by its context: got %v", err)
		}

		done := make(chan struct{})
		check(t, near.Ask(api.Request{Key: "q", Timeout: time.Hour}, func(api.Reply) {}, func() { close(done) }))
		defer next(t, askers).Finish()
		check(t, far.Close())
		next(t, done)
	})
}

func TestMatchingFollowsTheFirstAndTheLastSubscriber(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		must(near.Subscribe("a/b/*", ignore))
		must(far.Subscribe("a/c/*", ignore))
		changes := watchSettled(t, near, far, "a/b/*")
		for _, keys := range [][2]string{{"a/b/c", "a/**"}, {"a/b/*", "a/b/*"}} {
			first, second := must(far.Subscribe(keys[0], ignore)), must(far.Subscribe(keys[1], ignore))
			wantChange(t, changes, true)
			first.Close()
			subscribe(t, near, far, "ready/"+fmt.Sprint(len(keys[1]), keys[0] == keys[1]), ignore)
			if len(changes) > 0 {
				t.Fatalf("%q: matching changed while a subscriber remained", keys)
			}
			second.Close()
			wantChange(t, changes, false)
		}
		must(far.Subscribe("**", ignore))
		wantChange(t, changes, true)
		check(t, far.Close())
		wantChange(t, changes, false)
	})
}

func TestBadKeysAndAClosedSessionAreErrors(t *testing.T) {
	eachEngine(t, func(t *testing.T, e engine) {
		s, _ := hubAndClient(t, e, e)
		try := func(key string) []error {
			_, subscribeErr := s.Subscribe(key, ignore)
			_, serveErr := s.Serve(key, func(api.Query) {})
			_, watchErr := s.WatchSubscribers(key, func(bool) {})
			askErr := s.Ask(api.Request{Key: key}, func(api.Reply) {}, func() { t.Error("done after a failure") })
			var batch api.Batch
			batch.Add([]byte(key), nil, nil)
			return []error{
				subscribeErr, serveErr, watchErr, askErr,
				s.Put([]byte(key), nil, nil, api.QoS{}), s.PutBatch(&batch, api.QoS{}), s.Delete([]byte(key)),
			}
		}
		for _, key := range []string{"", "a//b", "a?b", "/a", "a/**/**", "a*"} {
			if errs := try(key); slices.Contains(errs, nil) {
				t.Errorf("key %q: %v", key, errs)
			}
		}
		check(t, s.Close())
		check(t, s.Close())
		for i, err := range try("a") {
			if !errors.Is(err, api.ErrClosed) {
				t.Errorf("call %d after Close: %v", i, err)
			}
		}
	})
}
