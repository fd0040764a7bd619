//go:build long

// The real zenohd, which make interop-zenohd builds and names in $SLIMHUB_TEST_ZENOHD.

package e2e

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

func zenohd(t *testing.T) string {
	program := os.Getenv("SLIMHUB_TEST_ZENOHD")
	if program == "" {
		t.Fatal("SLIMHUB_TEST_ZENOHD is not set: run make interop-zenohd")
	}
	return program
}

func TestZenohdCarriesTheFleetGuideThroughARestart(t *testing.T) {
	t.Parallel()
	fleetThroughRouter(t, zenohd(t))
}

// hubBehindZenohd returns the router's endpoint, and a hub that has dialled it.
func hubBehindZenohd(t *testing.T) (router string, h *hubproc.Hub) {
	router = "tcp/" + hubproc.FreeAddress(t)
	file := t.TempDir() + "/router.json5" // zenohd goes by the extension
	accessWrite(t, file, `{mode: "router", listen: {endpoints: ["`+router+`"]}, scouting: {multicast: {enabled: false}, gossip: {enabled: false}}}`)
	hubproc.Spawn(t, exec.Command(zenohd(t), "--config", file))
	h = hubproc.Start(t, "hub-a", "--connect", router)
	newProbe(t, h.Endpoint).awaitStatus("hub-a", "uplinks_up", 1)
	return router, h
}

// bareClient says what this project's own engine would not.
func bareClient(t *testing.T, endpoint string) *greedyLink {
	conn, err := net.Dial("tcp", strings.TrimPrefix(endpoint, "tcp/"))
	if err != nil {
		t.Fatal(err)
	}
	l, err := greed{role: codec.Client}.open(conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Abort(link.ErrClosed) })
	return l
}

// zenoh-pico states an aggregate interest for each publisher.
func TestZenohdsConsumerIsStillPushedToWhenAClientOfTheHubDropsAPublisher(t *testing.T) {
	t.Parallel()
	router, h := hubBehindZenohd(t)
	sender, pico := newProbe(t, h.Endpoint), bareClient(t, h.Endpoint)
	deliveries := newProbe(t, router).listen("slim/**")
	sender.awaitStatus("hub-a", "consumer_matched", true)
	pico.sendNew(codec.Message{Kind: codec.Interest, Wants: 1 << codec.Subscriber, Current: true, Future: true, Aggregate: true}, "slim/sync/chunks/1")
	id := pico.lastID
	pico.awaitHub() // the get goes on to the router, which has answered the interest by then
	pico.send(codec.Data, codec.Message{Kind: codec.Interest, ID: id})
	pico.awaitHub()
	sender.wantStatus("hub-a", "consumer_matched", true)
	sender.store("hub-a", 1, "pushed")
	deliveries.awaitMessage("slim/hub-a/sync/chunks/"+probeID(1), "pushed")
}
