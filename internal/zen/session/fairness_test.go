// What one link can cost the others. Time stands still in these tests, so whatever happens has waited for no timeout.

package session

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
)

func TestALinkPastABoundIsClosedAndLeavesNothingBehind(t *testing.T) {
	for _, c := range []struct {
		cause    string
		messages []codec.Message
	}{
		{"too many declarations", many(5000, subscriber(0, "key/%d"))},
		{"too many declarations", many(5000, codec.Message{Kind: codec.Declare, Subject: codec.Scope, Key: []byte("key/%d")})},
		{"too many declarations", many(5000, publisher(0, "key/%d", false))},
		{"up to their first wildcard", many(65, subscriber(0, "key/**/%d"))},
		{"up to their first wildcard", many(65, publisher(0, "*/%d", true))},
		{"the limit is 1024", []codec.Message{{Kind: codec.Push, Key: bytes.Repeat([]byte("k"), keyBytesMax+1)}}},
		{"not a valid Zenoh key", []codec.Message{{Kind: codec.Push, Key: []byte("a//b")}}},
	} {
		inBubble(t, "", func(t *testing.T, n *node) {
			good := n.join(codec.Client)
			n.join(codec.Client).say(c.messages...)
			good.wantServed(t)
			n.mu.RLock()
			if held := n.declaredBytes + len(n.interests) + len(n.wanted.byStem) + len(n.routes[codec.Subscriber].byStem); held != 0 {
				t.Errorf("%s: %d is left", c.cause, held)
			}
			n.mu.RUnlock()
			if got := n.Network(); got.Connections != 1 || got.BrokenLinks != 1 || n.logged(c.cause) != 1 {
				t.Errorf("%s: %+v, and the log is:\n%s", c.cause, got, &n.log)
			}
		})
	}
}

// If each withdrawal looked at the other interests, this would take hours.
func TestWithdrawingThousandsOfInterestsIsLinearWork(t *testing.T) {
	const count = 25_000
	inBubble(t, "", func(t *testing.T, n *node) {
		must(n.Subscribe("a/**", func(api.Sample) {}))
		peer := n.join(codec.Peer)
		peer.say(many(count, publisher(0, "a/%d", true))...)
		if told := len(peer.subscribers()); told != count+1 {
			t.Fatalf("it was told of %d keys", told)
		}
		peer.say(many(count, withdrawal(0))...)
		peer.wantServed(t)
		n.mu.RLock()
		defer n.mu.RUnlock()
		if n.declaredBytes != 2*toldBytes {
			t.Errorf("%d bytes are held for it, beside the node's own two declarations", n.declaredBytes)
		}
	})
}

type countingLock struct{ pauses int }

func (l *countingLock) Lock()   {}
func (l *countingLock) Unlock() { l.pauses++ }

func TestALongSearchLetsOthersInAndAShortOneDoesNot(t *testing.T) {
	var keys table[int]
	for _, m := range many(10_000, subscriber(0, "a/%d")) {
		keys.findOrAdd(string(m.Key))
	}
	for step, wantPauses := range map[time.Duration]bool{0: false, 10 * time.Microsecond: true} {
		synctest.Test(t, func(t *testing.T) {
			lock, found := new(countingLock), 0
			for range matching(&keys, "a/*", &turn{lock: lock}) {
				time.Sleep(step)
				found++
			}
			if found != 10_000 || wantPauses && lock.pauses < 50 || !wantPauses && lock.pauses > 0 {
				t.Errorf("at %v a step it found %d, and paused %d times", step, found, lock.pauses)
			}
		})
	}
}

func TestTheGreediestLinkIsClosedWhenTheSharedAllowanceRunsOut(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		honest, greedy := n.join(codec.Client), n.join(codec.Peer)
		scope := codec.Message{Kind: codec.Declare, Subject: codec.Scope, Key: bytes.Repeat([]byte("k"), 1024-entryBytes)}
		greedy.say(many(declaredBytesMax/1024-1, scope)...)
		if greedy.isCutOff() {
			t.Fatal("it was closed within its allowance")
		}
		honest.say(many(100, subscriber(0, "a/%d"))...)
		honest.wantServed(t)
		if !greedy.isCutOff() || n.logged("it has the most") != 1 {
			t.Errorf("the log is:\n%s", &n.log)
		}
	})
}

func TestALinkIsNotClosedForWhatOthersDeclare(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		const count = clientBytesMax/toldBytes + 1
		honest, greedy := n.join(codec.Client), n.join(codec.Peer)
		honest.say(publisher(1, "a/**", false))
		greedy.say(many(count, subscriber(0, "a/%d"))...)
		if told := len(honest.subscribers()); told != count {
			t.Errorf("it was told of %d keys", told)
		}
		honest.wantServed(t)
	})
}

func TestAClientThatDeclaresWithoutEndWaitsForTheUplink(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		uplink, greedy := n.joinAs(codec.Router, randomID(), true), n.join(codec.Client)
		thaw := uplink.freeze()
		go func() {
			for range 6000 { // more than may be forced into a queue
				greedy.send(subscriber(1, string(bytes.Repeat([]byte("k"), 1000))), unsubscriber(1))
			}
			greedy.send(subscriber(2, "last"))
		}()
		honest := n.join(codec.Client)
		honest.say(subscriber(1, "honest"))
		honest.wantServed(t)
		thaw()
		if got := uplink.subscribers(); !slices.Equal(got, []string{"honest", "last"}) || uplink.isCutOff() {
			t.Errorf("the uplink knows of %.20q", got)
		}
	})
}

// wantBurstToReach sends what a hub would to a sender with many batches on their way, and requires that all arrives.
func (n *node) wantBurstToReach(t *testing.T, honest *puppet) {
	t.Helper()
	honest.say(subscriber(1, "a/receipts"))
	thaw := honest.freeze()
	for range 60 {
		_ = n.Put([]byte("a/receipts"), make([]byte, 1000), nil, api.QoS{Priority: api.Urgent})
	}
	thaw()
	if got := len(honest.take(codec.Push)); got != 60 {
		t.Errorf("%d of 60 receipts came", got)
	}
}

func TestLinksThatDoNotReadLeaveEachOtherLinkItsFloor(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		for range 6 {
			deaf := n.join(codec.Client)
			deaf.say(subscriber(1, "a/flood"))
			deaf.freeze()
		}
		for n.Network().UnsentMessages < 60 {
			_ = n.Put([]byte("a/flood"), make([]byte, 30_000), nil, api.QoS{})
		}
		honest := n.join(codec.Client)
		n.wantBurstToReach(t, honest)
		honest.wantServed(t)
	})
}

func TestALinkThatAsksAndDoesNotReadHoldsUpNoAnswer(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		deaf, ping := n.join(codec.Client), codec.Message{Kind: codec.Request, Key: []byte("ping")}
		thaw := deaf.freeze()
		deaf.say(many(3000, ping)...) // the node answers as it reads, so this returns only if no answer waits
		thaw()
		replies := deaf.take(codec.Response)
		if len(replies) != 3000 || replies[0].Error || string(replies[2999].Payload) != "busy" {
			t.Fatalf("%d replies came", len(replies))
		}
	})
}

func TestStrangersTakeNoMemoryFromLinksThatHaveARole(t *testing.T) {
	inBubble(t, oneRole, func(t *testing.T, n *node) {
		heard := 0
		must(n.Subscribe("a/*", func(s api.Sample) { heard += len(s.Payload) }))
		for i := range 250 { // each size is more than the memory for all links
			size := 60_000
			if i < 20 {
				size = 1 << 20
			}
			stranger := n.join(codec.Client)
			stranger.say(publisher(1, "a/b", true))
			stranger.stallIn(codec.Message{Kind: codec.Push, Key: []byte("a/b"), Payload: make([]byte, size)})
		}
		honest := n.joinWithRole()
		go honest.send(codec.Message{Kind: codec.Push, Key: []byte("a/b"), Payload: make([]byte, 1<<20)})
		synctest.Wait()
		if heard != 1<<20 || len(n.interests) != 0 {
			t.Errorf("%d bytes came, and %d interests are kept", heard, len(n.interests))
		}
	})
}

func TestALargeMessageIsDeniedBeforeMemoryIsSetAsideForIt(t *testing.T) {
	inBubble(t, oneRole, func(t *testing.T, n *node) {
		heard := 0
		must(n.Subscribe("**", func(s api.Sample) { heard += len(s.Payload) }))
		large := make([]byte, 1<<20)
		for i := range 21 {
			n.joinWithRole().stallIn(codec.Message{Kind: codec.Push + codec.Kind(i%3), Key: []byte("denied"), Payload: large})
		}
		honest := n.joinWithRole()
		go honest.send(codec.Message{Kind: codec.Push, Key: []byte("denied"), Payload: large}, codec.Message{Kind: codec.Push, Key: []byte("a/b"), Payload: large})
		synctest.Wait()
		if denied := n.Network().DeniedMessages; heard != len(large) || denied != 1 {
			t.Errorf("%d bytes came, and %d messages were denied", heard, denied)
		}
	})
}

func TestGetsBeyondThoseThatMayBeOpenAreRefusedOnlyToTheGreedy(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		server, greedy, honest := n.join(codec.Client), n.join(codec.Client), n.join(codec.Client)
		server.say(codec.Message{Kind: codec.Declare, Subject: codec.Queryable, Key: []byte("far")})
		ask := codec.Message{Kind: codec.Request, Key: []byte("far")}
		greedy.say(many(openGetsMax+3, ask)...)
		honest.say(ask)
		if refused, relayed := len(greedy.take(codec.Response)), len(server.take(codec.Request)); refused != 3 || relayed != openGetsMax+1 || n.Network().UnsentMessages != 3 {
			t.Errorf("%d were refused, and %d passed on", refused, relayed)
		}
		honest.wantServed(t)
	})
}

func TestALinkHasOnlyItsShareOfGetsOpenAtAnother(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		const share = 5
		greedy := n.join(codec.Client)
		n.mu.Lock()
		for only := range n.neighbours {
			only.getsMax = share
		}
		n.mu.Unlock()
		mute, other, honest := n.join(codec.Client), n.join(codec.Client), n.join(codec.Client)
		mute.say(codec.Message{Kind: codec.Declare, Subject: codec.Queryable, Key: []byte("far/mute")})
		other.say(codec.Message{Kind: codec.Declare, Subject: codec.Queryable, Key: []byte("far/other")})
		ask := func(asker *puppet, key string, count, wantBusy, wantAtMute, wantAtOther int) []codec.Message {
			t.Helper()
			asker.say(many(count, codec.Message{Kind: codec.Request, Key: []byte(key)})...)
			busy, atMute, atOther := asker.take(codec.Response), mute.take(codec.Request), other.take(codec.Request)
			if len(busy) != wantBusy || len(atMute) != wantAtMute || len(atOther) != wantAtOther {
				t.Fatalf("of %d gets on %s, %d were refused, and %d and %d passed on", count, key, len(busy), len(atMute), len(atOther))
			}
			return atMute
		}
		open := ask(greedy, "far/mute", share+3, 3, share, 0)
		ask(honest, "far/mute", share+1, 0, share+1, 0)
		ask(greedy, "far/*", 1, 1, 0, 1)

		// A place comes back with the get's end, and when its time is up.
		mute.say(codec.Message{Kind: codec.ResponseFinal, ID: open[0].ID})
		ask(greedy, "far/mute", 2, 1, 1, 0)
		time.Sleep(defaultTimeout + 2*relayGrace)
		ask(greedy, "far/mute", share+1, 1, share, 0)
	})
}

func TestAFrozenLinkHoldsUpOnlyItsOwnQueueAndIsLetGo(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		frozen, began, waited := n.join(codec.Client), time.Now(), make(chan time.Duration)
		frozen.say(subscriber(1, "a"))
		frozen.freeze()
		go func() {
			_ = n.Put([]byte("a"), make([]byte, 1<<20), nil, api.QoS{Priority: api.Bulk, Block: true})
			waited <- time.Since(began)
		}()
		n.join(codec.Client).wantServed(t)
		_ = n.Put([]byte("a"), nil, nil, api.QoS{Priority: api.Urgent, Block: true})
		if time.Since(began) != 0 {
			t.Error("other messages waited")
		}
		if got := <-waited; got < 7*time.Second || got > 8*time.Second {
			t.Errorf("the put waited for %v", got)
		}
		synctest.Wait()
		if n.logged("took no byte") != 1 {
			t.Errorf("the log is:\n%s", &n.log)
		}
	})
}

func TestALinkThatSendsInVainIsSlowedOnceItsBurstIsUsed(t *testing.T) {
	inBubble(t, oneRole, func(t *testing.T, n *node) {
		const burst = int(choreBurst / deniedCost)
		stranger, denied := n.join(codec.Client), codec.Message{Kind: codec.Push, Key: []byte("a/b")}
		stranger.say(many(burst, denied)...)
		if got := n.Network().DeniedMessages; got != uint64(burst) {
			t.Fatalf("%d were read at once", got)
		}
		go stranger.send(many(burst, denied)...)
		time.Sleep(choreShare * choreBurst / 2)
		n.joinWithRole().wantServed(t)
		if got := int(n.Network().DeniedMessages) - burst; got < burst*4/10 || got > burst*6/10 {
			t.Errorf("%d more were read in the time for %d", got, burst/2)
		}
		time.Sleep(time.Second)
	})
}

func TestAPeerOrRouterKeepsItsLinkWhenItPassesOnTooManyWildcards(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		peer := n.join(codec.Peer)
		peer.say(many(nodeAllowance.siblings+2, subscriber(0, "a/*/%d"))...)
		peer.say(many(nodeAllowance.siblings+3, publisher(0, "a/*/%d", false))...)
		peer.say(subscriber(0, strings.Repeat("k", 65_535)))
		peer.wantServed(t)
		if kept, dropped := len(n.routes[codec.Subscriber].siblings("a/*")), n.Network().UnsentMessages; kept != nodeAllowance.siblings || dropped != 6 {
			t.Errorf("%d are kept, and %d were dropped", kept, dropped)
		}
	})
}
