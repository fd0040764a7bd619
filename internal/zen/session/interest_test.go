// Who is told of which declaration.

package session

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/keyexpr"
)

// The router declares real keys whatever it is asked for, as zenohd does to a peer.
func TestAGatewaysDeclarationStaysWhileAnyInterestCoversIt(t *testing.T) {
	for _, real := range []string{"a/**", "a/one"} {
		inBubble(t, "", func(t *testing.T, n *node) {
			router, leaving, staying := n.join(codec.Router), n.join(codec.Client), n.join(codec.Client)
			var changes []bool
			watch := must(n.WatchSubscribers("a/*", func(matching bool) { changes = append(changes, matching) }))
			leaving.say(publisher(1, "a/one", true))
			staying.say(publisher(1, "*/one", true))
			if asked := router.take(codec.Interest); len(asked) != 3 || slices.ContainsFunc(asked, func(m codec.Message) bool { return m.Aggregate }) {
				t.Fatalf("the router was asked %+v", asked)
			}
			router.say(subscriber(1, real))
			leaving.say(withdrawal(1))
			if got := staying.subscribers(); !slices.Equal(got, []string{"*/one"}) || !slices.Equal(changes, []bool{true}) {
				t.Fatalf("%s: the other client knows of %q, and the watcher heard %v", real, got, changes)
			}

			// The router says no more once the last interest has ended, and what it said meanwhile is out of date.
			watch.Close()
			staying.say(withdrawal(1))
			router.say(subscriber(2, "a/late"))
			leaving.say(publisher(2, "a/**", false))
			if got := leaving.subscribers(); !slices.Equal(got, []string{"a/one"}) { // it was never taken back from this one
				t.Errorf("%s: a new interest is answered with %q", real, got)
			}
		})
	}
}

func TestAnInterestInLivelinessGoesToAGatewayOnlyIfTheRulesLetItOut(t *testing.T) {
	const rules = `access_control: {enabled: true, default_permission: "allow", subjects: [{id: "s"}], policies: [{rules: ["r"], subjects: ["s"]}],
		rules: [{id: "r", permission: "deny", flows: ["egress"], key_exprs: ["secret/**"], messages: ["declare_liveliness_subscriber"]}]}`
	inBubble(t, rules, func(t *testing.T, n *node) {
		early, client := n.join(codec.Router), n.join(codec.Client)
		for id, key := range []string{"secret/a", "public/a"} {
			client.say(codec.Message{Kind: codec.Interest, ID: uint32(id), Key: []byte(key), Wants: 1 << codec.Token, Future: true})
		}
		for _, router := range []*puppet{early, n.join(codec.Router)} {
			if asked := router.take(codec.Interest); len(asked) != 1 || string(asked[0].Key) != "public/a" {
				t.Errorf("a router was asked %+v", asked)
			}
		}
	})
}

// Every search pauses at every step here, so others change the tables in the midst of it.
func TestEachListenerEndsUpKnowingJustWhatIsDeclared(t *testing.T) {
	defer func(work int, limit time.Duration) { workPerLook, turnTime = work, limit }(workPerLook, turnTime)
	workPerLook, turnTime = 0, -1
	keys := strings.Fields("a b a/a a/b b/a a/a/a a/* */a a/** **/b b/$*a ** @v/a")
	for round := range uint64(20) {
		inBubble(t, "", func(t *testing.T, n *node) {
			var puppets []*puppet
			for range 5 {
				puppets = append(puppets, n.join(codec.Client))
			}
			declared, interests := make([]map[uint32]string, len(puppets)), make([][]codec.Message, len(puppets))
			var running sync.WaitGroup
			for i, p := range puppets {
				declared[i] = map[uint32]string{}
				running.Go(func() {
					random := rand.New(rand.NewPCG(round, uint64(i)))
					for step := range uint32(60) {
						id, key := random.Uint32N(3), keys[random.IntN(len(keys))]
						switch choice := random.IntN(10); {
						case i == 0 && choice < 5: // its interests come and go, and what it knows is not checked
							p.send(publisher(id, key, choice < 3), withdrawal(random.Uint32N(3)))
						case choice == 0:
							interests[i] = append(interests[i], publisher(step, key, random.IntN(2) == 0))
							p.send(interests[i][len(interests[i])-1])
						case choice < 5:
							declared[i][id] = key
							p.send(subscriber(id, key))
						default:
							delete(declared[i], id)
							p.send(unsubscriber(id))
						}
					}
				})
			}
			running.Wait()
			synctest.Wait()
			for i := 1; i < len(puppets); i++ {
				var want []string
				for _, m := range interests[i] {
					for other := range puppets {
						for _, key := range declared[other] {
							if other != i && keyexpr.Intersects(m.Key, key) {
								want = append(want, map[bool]string{true: string(m.Key), false: key}[m.Aggregate])
							}
						}
					}
				}
				slices.Sort(want)
				if got := puppets[i].subscribers(); fmt.Sprint(got) != fmt.Sprint(slices.Compact(want)) {
					t.Errorf("round %d: client %d knows of %q, want %q", round, i, got, want)
				}
			}
		})
	}
}

func TestAChangeDuringARefreshOfAggregatesIsNotLost(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		listener := n.join(codec.Client)
		listener.say(publisher(1, "a/*", true))
		for only := range n.audience[codec.Subscriber] {
			only.refreshPace.owe(time.Second) // its first refresh ends with a rest
		}
		other := n.join(codec.Client)
		other.say(subscriber(1, "a/b"))
		other.say(unsubscriber(1))
		before := listener.subscribers()
		time.Sleep(restMax)
		if after := listener.subscribers(); len(before) != 1 || len(after) != 0 {
			t.Errorf("it knew of %q during the rest, and of %q after it", before, after)
		}
	})
}

// Each of a fleet's senders watches queryables and declares a subscriber, which must not cost a pass over the others.
func TestADeclarationIsNotOfferedToThoseWhoWantAnotherSubject(t *testing.T) {
	inBubble(t, "", func(t *testing.T, n *node) {
		watch := publisher(1, "slim/*/status", false)
		watch.Wants = 1 << codec.Queryable
		n.join(codec.Client).say(watch)
		if queryables, subscribers := len(n.audience[codec.Queryable]), len(n.audience[codec.Subscriber]); queryables != 1 || subscribers != 0 {
			t.Errorf("%d want to hear of queryables, and %d of subscribers", queryables, subscribers)
		}
	})
}
