// Hubs in a larger Zenoh network: peer and router mode, and the example in examples/two-sites.

package e2e

import (
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen"
)

// siteHubs waits until p finds exactly the hubs.
func (p probe) siteHubs(want ...string) {
	p.t.Helper()
	hubproc.Eventually(p.t, "the hubs "+strings.Join(want, ", "), func() bool {
		var found []string
		for _, r := range p.get("slim/*/status", "") {
			found = append(found, strings.TrimSuffix(strings.TrimPrefix(r.Key, "slim/"), "/status"))
		}
		slices.Sort(found)
		return slices.Equal(found, want)
	})
}

func TestSitesEveryModeOfHubServesEveryModeOfSession(t *testing.T) {
	t.Parallel()
	for _, hubMode := range []string{"peer", "router"} {
		for _, mode := range []string{"client", "peer"} {
			t.Run(mode+" of "+hubMode, func(t *testing.T) {
				t.Parallel()
				h := hubproc.Start(t, "hub-a", "--mode", hubMode)
				o := zen.Options{Mode: mode, Connect: []string{h.Endpoint}}
				sender, consumer := openProbe(t, o), openProbe(t, o)
				acks, deliveries := sender.listen("slim/sync/ack/*"), consumer.listen("slim/*/sync/**")
				sender.siteHubs("hub-a")
				sender.put("slim/sync/chunks/"+probeID(1), "chunk")
				acks.awaitMessage("slim/sync/ack/"+probeID(1), "OK")
				deliveries.awaitMessage("slim/hub-a/sync/chunks/"+probeID(1), "chunk")
				consumer.siteHubs("hub-a")
				consumer.wantAnswer("slim/hub-a/consumed", probeRawIDs(1), `{"confirmed":1,"unknown":0}`)
			})
		}
	}
}

func TestSitesTheSharedKeyReachesEveryHubBehindARouterThatComesLate(t *testing.T) {
	t.Parallel()
	router := hubproc.New(t, "hub-r", "--mode=router")
	hubproc.Start(t, "hub-a", "--connect", router.Endpoint)
	hubproc.Start(t, "hub-b", "--connect", router.Endpoint, "--mode=router")
	router.Start()
	p := newProbe(t, router.Endpoint)
	p.siteHubs("hub-a", "hub-b", "hub-r")
	p.put("slim/sync/chunks/"+probeID(1), "for all")
	for _, hub := range []string{"hub-a", "hub-b", "hub-r"} {
		p.awaitStatus(hub, "stored_total", 1)
	}
	if got := probePayloads(p.get("slim/*/sync/chunks/"+probeID(1), "")); got != "for all for all for all" {
		t.Errorf("the hubs hold %q", got)
	}
}

func TestSitesEachSitesChunksStayOnItsOwnHub(t *testing.T) {
	t.Parallel()
	const example = "../examples/two-sites/"
	router := "tcp/" + hubproc.FreeAddress(t)
	openProbe(t, zen.Options{File: example + "router.json5", Listen: []string{router}})
	north := hubproc.Start(t, "north", "--config", example+"north.toml", "--connect", router)
	south := hubproc.Start(t, "south", "--config", example+"south.toml", "--connect", router)
	atNorth, atSouth, centre := newProbe(t, north.Endpoint), newProbe(t, south.Endpoint), newProbe(t, router)
	centre.siteHubs("north", "south")
	deliveries := centre.listen("slim/*/sync/**")

	atNorth.put("slim/north/in/"+probeID(1), "north's")
	atSouth.put("slim/sync/chunks/"+probeID(2), "south's")
	atNorth.put("slim/sync/chunks/"+probeID(3), "on the shared key at north: for no hub")
	centre.put("slim/sync/chunks/"+probeID(4), "on the shared key at the router: for no hub")
	deliveries.awaitMessage("slim/north/sync/chunks/"+probeID(1), "north's")
	deliveries.awaitMessage("slim/south/sync/chunks/"+probeID(2), "south's")

	for _, p := range []probe{atNorth, atSouth, centre} {
		p.get("slim/*/status", "") // behind the puts, on every path that they could take
	}
	for n, hub := range []string{"north", "south"} {
		centre.store(hub, 10, "addressed through the router")
		centre.wantStatus(hub, "stored_total", 2)
		centre.wantAnswer("slim/"+hub+"/consumed", probeRawIDs(1+n, 10), `{"confirmed":2,"unknown":0}`)
	}
}
