// Modes, and what a session passes on between those that are attached to it.

package conformance

import (
	"errors"
	"slices"
	"testing"

	"slimhub/internal/zen/api"
)

func TestEachModeReachesEachMode(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		for _, listens := range []string{"peer", "router"} {
			for _, dials := range []string{"client", "peer", "router"} {
				if dials == "router" && listens == "router" && dialler.name == "C" && listener.name == "Go" {
					run(t, "a_mesh_is_refused", func(t *testing.T) {
						endpoint := tcp(t)
						a := listener.open(t, api.Options{Mode: listens, Listen: endpoint})
						dialler.open(t, api.Options{Mode: dials, Connect: endpoint})
						eventually(t, "a refusal", func() bool { return a.Network().RefusedLinks > 0 })
					})
					continue
				}
				run(t, dials+"_to_"+listens, func(t *testing.T) {
					endpoint := tcp(t)
					a := listener.open(t, api.Options{Mode: listens, Listen: endpoint})
					b := dialler.open(t, api.Options{Mode: dials, Connect: endpoint})
					exchange(t, "up", b, a)
					exchange(t, "down", a, b)
				})
			}
		}
	})
}

func TestAHubRelaysBetweenTheSessionsAttachedToIt(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		for _, modes := range [][3]string{
			{"peer", "client", "client"}, {"peer", "client", "peer"}, {"router", "client", "client"}, {"router", "client", "peer"},
		} {
			run(t, modes[0]+"_between_"+modes[1]+"_and_"+modes[2], func(t *testing.T) {
				endpoint := tcp(t)
				listener.open(t, api.Options{Mode: modes[0], Listen: endpoint})
				a := dialler.open(t, api.Options{Mode: modes[1], Connect: endpoint})
				b := dialler.open(t, api.Options{Mode: modes[2], Connect: endpoint})
				exchange(t, "there", a, b)
				exchange(t, "back", b, a)

				changes, _ := watch(a, "leaves")
				must(b.Subscribe("leaves", ignore))
				wantChange(t, changes, true)
				check(t, b.Close())
				wantChange(t, changes, false)
			})
		}
	})
}

func TestARelayedGetGathersEveryAnswerAndDoesNotComeBack(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		endpoint := tcp(t)
		hub := listener.open(t, api.Options{Listen: endpoint})
		must(hub.Serve("q", answer("hub")))
		var asker api.Session
		for _, name := range []string{"first", "second", "asker"} {
			asker = dialler.open(t, api.Options{Mode: "client", Connect: endpoint})
			must(asker.Serve("q", answer(name)))
			subscribe(t, hub, asker, name, ignore)
		}
		got := get(t, asker, api.Request{Key: "q"})
		slices.Sort(got)
		if !slices.Equal(got, []string{"q|first|", "q|hub|", "q|second|"}) {
			t.Errorf("got %q", got)
		}
	})
}

// Two sites: a hub with a client of its own dials a router, which has another.
func TestAHubRelaysBetweenItsClientsAndTheRouterThatItDials(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		central, site := tcp(t), tcp(t)
		listener.open(t, api.Options{Mode: "router", Listen: central})
		hub := dialler.open(t, api.Options{Listen: site, Connect: central})
		remote := listener.open(t, api.Options{Mode: "client", Connect: central})
		local := dialler.open(t, api.Options{Mode: "client", Connect: site})
		exchange(t, "in", remote, hub)
		exchange(t, "out", hub, remote)
		exchange(t, "through", remote, local)
		exchange(t, "back", local, remote)
	})
}

func TestTwoPeersThatDialEachOtherHearEachPutOnce(t *testing.T) {
	eachPairing(t, func(t *testing.T, first, second engine) {
		left, right := tcp(t), tcp(t)
		a := first.open(t, api.Options{Listen: left, Connect: right})
		b := second.open(t, api.Options{Listen: right, Connect: left})
		eventually(t, "each to have reached the other", func() bool {
			return !slices.ContainsFunc([]api.Session{a, b}, func(s api.Session) bool {
				uplink := s.Network().Uplinks[0]
				return !uplink.Up && !errors.Is(uplink.Cause, api.ErrTurnedAway)
			})
		})
		for _, pair := range [][2]api.Session{{a, b}, {b, a}} {
			exchange(t, "either", pair[0], pair[1])
		}
	})
}
