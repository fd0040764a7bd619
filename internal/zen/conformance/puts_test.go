// Puts: fragments, batches, priorities and the limit on size.

package conformance

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"slimhub/internal/zen/api"
)

func TestAPutArrivesWholeThoughItsBufferIsReusedAtOnce(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		got := make(chan api.Sample, 1)
		subscribe(t, near, far, "a/**", collect(got))
		sizes := []int{0, 1, 127, 128, 8 << 10, 65_536, 1 << 20}
		for n := 65_480; n < 65_536; n += 3 { // around the largest that needs no fragment
			sizes = append(sizes, n)
		}
		for _, n := range sizes {
			want := make([]byte, n)
			_, _ = rand.Read(want)
			payload, extra := bytes.Clone(want), n%2*16
			if n == 1<<20 || n == 1 {
				extra = n / 2
			}
			extra = min(extra, n)
			check(t, near.Put([]byte("a/é b"), payload, payload[:extra], api.QoS{Block: true}))
			clear(payload)
			s := next(t, got)
			if string(s.Key) != "a/é b" || !bytes.Equal(s.Payload, want) || !bytes.Equal(s.Attachment, want[:extra]) || s.Delete || s.Oversized {
				t.Errorf("%d bytes came as %q with %d and %d bytes", n, s.Key, len(s.Payload), len(s.Attachment))
			}
		}
		check(t, near.Delete([]byte("a/b")))
		if !next(t, got).Delete {
			t.Error("a delete arrived as a put")
		}
	})
}

func TestABatchKeepsItsOrderAndASessionDoesNotHearItself(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		got := make(chan api.Sample, 100)
		subscribe(t, near, far, "a/*", collect(got))
		must(near.Subscribe("a/*", func(api.Sample) { t.Error("heard its own put") }))
		must(far.Subscribe("a/*/deeper", func(s api.Sample) { t.Errorf("heard %s", s.Key) }))
		var batch api.Batch
		for i := range 100 {
			batch.Add(fmt.Appendf(nil, "a/%d", i), bytes.Repeat([]byte("p"), i), []byte("hub"))
		}
		check(t, near.PutBatch(&batch, api.QoS{Priority: api.Urgent, Flush: true}))
		for i := range 100 {
			if s := next(t, got); string(s.Key) != fmt.Sprint("a/", i) || len(s.Payload) != i || string(s.Attachment) != "hub" {
				t.Fatalf("message %d is %+v", i, s)
			}
		}
		if batch.Len() != 0 {
			t.Error("the batch was not emptied")
		}
	})
}

func TestOverlappingSubscriptionsEachHearAPutOnce(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		var heard atomic.Int64
		for _, key := range []string{"a/b", "a/b", "a/*", "**/b"} {
			must(far.Subscribe(key, func(api.Sample) { heard.Add(1) }))
		}
		must(far.Subscribe("a/b", func(api.Sample) { t.Error("a closed subscription heard a put") })).Close()
		end := make(chan api.Sample, 1)
		subscribe(t, near, far, "end", collect(end))
		for _, key := range []string{"a/b", "@a/b", "end"} {
			check(t, near.Put([]byte(key), nil, nil, api.QoS{Block: true}))
		}
		next(t, end)
		if heard.Load() != 4 {
			t.Errorf("four subscriptions heard %d puts", heard.Load())
		}
	})
}

func TestFragmentsOfThreePrioritiesInterleaveAndEachKeepsItsOrder(t *testing.T) {
	const count = 20
	message := func(priority api.Priority, i int) []byte {
		return bytes.Repeat([]byte{byte(priority), byte(i)}, 1+i%2*70_000)
	}
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		got := make(chan api.Sample, 3*count)
		subscribe(t, near, far, "a", collect(got))
		var senders sync.WaitGroup
		defer senders.Wait()
		for _, priority := range []api.Priority{api.Normal, api.Urgent, api.Bulk} {
			senders.Go(func() {
				for i := range count {
					_ = near.Put([]byte("a"), message(priority, i), nil, api.QoS{Priority: priority, Block: true})
				}
			})
		}
		seen := map[api.Priority]int{}
		for range 3 * count {
			payload := next(t, got).Payload
			priority := api.Priority(payload[0])
			if !bytes.Equal(payload, message(priority, seen[priority])) {
				t.Fatalf("priority %d: message %d is damaged or out of order", priority, seen[priority])
			}
			seen[priority]++
		}
	})
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	eachDirection(t, func(t *testing.T, near, far api.Session) {
		got := make(chan api.Sample, 1)
		subscribe(t, near, far, "a", collect(got))
		check(t, near.Put([]byte("a"), []byte("last"), nil, api.QoS{Block: true}))
		check(t, near.Close())
		if s := next(t, got); string(s.Payload) != "last" {
			t.Errorf("heard %q", s.Payload)
		}
	})
}

func TestAMessageFarOverTheLimitIsNotHandedOverAndTheLinkGoesOn(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		const limit = 100_000
		endpoint, got := tcp(t), make(chan api.Sample, 3)
		hub := listener.open(t, api.Options{Listen: endpoint, MaxPayloadBytes: limit})
		client := dialler.open(t, api.Options{Mode: "client", Connect: endpoint})
		subscribe(t, client, hub, "*", collect(got))
		check(t, client.Put([]byte("huge"), make([]byte, 4<<20), nil, api.QoS{Block: true}))
		check(t, client.Put([]byte("fits"), make([]byte, limit), nil, api.QoS{Block: true}))
		s := next(t, got)
		if listener.name == "Go" { // libzenohc drops it unseen
			if string(s.Key) != "huge" || !s.Oversized || len(s.Payload) > 0 {
				t.Fatalf("heard %q with %d bytes", s.Key, len(s.Payload))
			}
			s = next(t, got)
		}
		if string(s.Key) != "fits" || s.Oversized || len(s.Payload) != limit {
			t.Errorf("heard %q with %d bytes", s.Key, len(s.Payload))
		}
	})
}
