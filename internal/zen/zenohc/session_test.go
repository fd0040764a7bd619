//go:build cgo && !purego

package zenohc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/zen/api"
)

const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, o api.Options) *Session {
	t.Helper()
	s, err := Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// pair gives two connected sessions.
func pair(t testing.TB) (near, far *Session) {
	endpoint := []string{"unixsock-stream/" + t.TempDir() + "/s"}
	return open(t, api.Options{Listen: endpoint}), open(t, api.Options{Connect: endpoint})
}

func next[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// subscribe returns once from knows of every declaration that to has made.
func subscribe(t testing.TB, from, to *Session, key string, handle func(api.Sample)) *api.Declaration {
	t.Helper()
	subscription := must(to.Subscribe(key, handle))
	matched := make(chan bool, 8)
	defer must(from.WatchSubscribers(key, func(m bool) { matched <- m })).Close()
	if !next(t, matched) {
		t.Fatal("the first matching event is false")
	}
	return subscription
}

func collect(into chan<- api.Sample) func(api.Sample) {
	return func(s api.Sample) {
		into <- api.Sample{Key: bytes.Clone(s.Key), Payload: bytes.Clone(s.Payload), Attachment: bytes.Clone(s.Attachment), Delete: s.Delete}
	}
}

// This also pins sessionGetInner: the C path's puts travel over the links that zenoh-go opened.
func TestPutArrivesWholeThoughTheBufferIsReusedAtOnce(t *testing.T) {
	near, far := pair(t)
	got := make(chan api.Sample, 1)
	subscribe(t, near, far, "a/**", collect(got))
	for _, n := range []int{0, 1, 8 << 10, 65_000, 65_536, 1 << 20} {
		want := make([]byte, n)
		_, _ = rand.Read(want)
		payload := bytes.Clone(want)
		if err := near.Put([]byte("a/b"), payload, payload[:n/2], api.QoS{Block: true}); err != nil {
			t.Fatal(err)
		}
		clear(payload)
		if s := next(t, got); string(s.Key) != "a/b" || !bytes.Equal(s.Payload, want) || !bytes.Equal(s.Attachment, want[:n/2]) || s.Delete {
			t.Errorf("%d bytes came as %q with %d and %d bytes", n, s.Key, len(s.Payload), len(s.Attachment))
		}
	}
	if err := near.Delete([]byte("a/b")); err != nil || !next(t, got).Delete {
		t.Errorf("a delete did not arrive as one: %v", err)
	}
}

func TestBatchKeepsOrderAndASessionDoesNotHearItself(t *testing.T) {
	near, far := pair(t)
	got := make(chan api.Sample, 100)
	subscribe(t, near, far, "a/*", collect(got))
	must(near.Subscribe("a/*", func(api.Sample) { t.Error("heard its own put") }))
	var batch api.Batch
	for i := range 100 {
		batch.Add(fmt.Appendf(nil, "a/%d", i), bytes.Repeat([]byte("p"), i), []byte("hub"))
	}
	if err := near.PutBatch(&batch, api.QoS{Priority: api.Urgent, Flush: true}); err != nil || batch.Len() != 0 {
		t.Fatal(err, batch.Len())
	}
	for i := range 100 {
		if s := next(t, got); string(s.Key) != fmt.Sprint("a/", i) || len(s.Payload) != i || string(s.Attachment) != "hub" {
			t.Fatalf("message %d is %+v", i, s)
		}
	}
}

func TestPutAndReceiveAllocateNothing(t *testing.T) {
	near, far := pair(t)
	var received atomic.Int64
	subscribe(t, near, far, "a/*", func(s api.Sample) { received.Add(int64(len(s.Payload))) })
	payload := make([]byte, 70_000)
	var batch api.Batch
	sent := int64(0)
	allocations := testing.AllocsPerRun(100, func() {
		key := [3]byte{'a', '/', 'b'}
		batch.Add(key[:], payload[:10], nil)
		_ = near.PutBatch(&batch, api.QoS{Block: true})
		_ = near.Put(key[:], payload, key[:], api.QoS{Block: true, Flush: true})
		sent += int64(len(payload)) + 10
		for deadline := time.Now().Add(patience); received.Load() < sent; time.Sleep(50 * time.Microsecond) {
			if time.Now().After(deadline) {
				t.Fatal("a put was lost")
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for two messages", allocations)
	}
}

func TestAKeptGetIsAnsweredLaterAndInOrder(t *testing.T) {
	near, far := pair(t)
	must(far.Serve("q/*", func(q api.Query) {
		asker := q.Keep()
		echo := fmt.Sprintf("%s?%s %d", q.Key, q.Parameters, bytes.Count(q.Payload, []byte("x")))
		go func() {
			defer asker.Finish()
			_ = asker.Reply([]byte("q/2"), []byte(echo), []byte("extra"))
			_ = asker.Reply([]byte("q/1"), nil, nil)
			_ = asker.Refuse("no more")
		}()
	}))
	subscribe(t, near, far, "ready", func(api.Sample) {})
	var got []string
	request := api.Request{Key: "q/*", Parameters: "a=1;b=2", Payload: bytes.Repeat([]byte("x"), 100_000)}
	err := near.Get(t.Context(), request, func(r api.Reply) {
		got = append(got, fmt.Sprintf("%s|%s|%s|%v", r.Key, r.Payload, r.Attachment, r.IsError))
	})
	want := []string{"q/2|q/*?a=1;b=2 100000|extra|false", "q/1|||false", "|no more||true"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGetEndsWithItsContext(t *testing.T) {
	near, far := pair(t)
	ctx, cancel := context.WithCancel(t.Context())
	askers := make(chan api.Asker, 1)
	must(far.Serve("q", func(q api.Query) { askers <- q.Keep(); cancel() }))
	subscribe(t, near, far, "ready", func(api.Sample) {})
	if err := near.Get(ctx, api.Request{Key: "q"}, func(api.Reply) {}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	next(t, askers).Finish()
}

func TestBadKeysAndAClosedSessionAreErrors(t *testing.T) {
	near, _ := pair(t)
	try := func(key string) []error {
		_, subscribeErr := near.Subscribe(key, func(api.Sample) {})
		_, serveErr := near.Serve(key, func(api.Query) {})
		_, watchErr := near.WatchSubscribers(key, func(bool) {})
		askErr := near.Ask(api.Request{Key: key}, func(api.Reply) {}, func() { t.Error("done after a failure") })
		return []error{subscribeErr, serveErr, watchErr, askErr, near.Put([]byte(key), nil, nil, api.QoS{})}
	}
	for _, key := range []string{"", "a//b", "a?b", "/a"} {
		if errs := try(key); slices.Contains(errs, nil) {
			t.Errorf("key %q: %v", key, errs)
		}
	}
	_ = near.Close()
	for _, err := range try("a") {
		if !errors.Is(err, api.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}

func TestATakenPortIsNamed(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = taken.Close() }()
	_, err := Open(api.Options{Listen: []string{"tcp/" + taken.Addr().String()}})
	if text := fmt.Sprint(err); !strings.Contains(text, taken.Addr().String()) || !strings.Contains(text, "already in use") || strings.Contains(text, ".rs") {
		t.Errorf("got %v", err)
	}
}
