// The dial-out example through a real Zenoh router, which takes libzenohc whatever the hubs' edition.

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func TestFleetEveryChunkArrivesThroughARouterThatIsStoppedAndStarted(t *testing.T) {
	t.Parallel()
	fleetThroughRouter(t, hubproc.Router(t))
}

// fleetThroughRouter runs the guide's commands with this program as zenohd, and kills it in mid-transfer.
func fleetThroughRouter(t *testing.T, program string) {
	s := newDialOutSite(t)
	s.run("ln -s '" + program + "' bin/zenohd")
	startRouter, startBackEnd, check := s.routerSteps()
	router := s.start(startRouter)
	s.awaitHealthyFleet()
	backEnd := s.start(startBackEnd)

	remote := client.Options{Connect: []string{s.endpoint}, ZenohConfigFile: s.etc + "/sender.json5"}
	fleetSend(t, remote, s.chunks, 0, 50)
	s.sent = 50
	s.sendLocally(50)
	s.wantEveryChunk()
	t.Run("roles", func(t *testing.T) { wantDialOutRolesKeptApart(t, s) })

	// Freezing the back end for a moment makes sure that chunks are on their way when the router dies.
	backEnd.Signal(syscall.SIGSTOP)
	s.sendLocally(100)
	logged := map[*hubproc.Hub]int{}
	for _, h := range s.hubs {
		logged[h] = len(h.Log())
	}
	awaitLog := func(phrase string) {
		for _, h := range s.hubs {
			hubproc.Eventually(t, h.ID+" to log "+phrase, func() bool { return strings.Contains(h.Log()[logged[h]:], phrase) })
		}
	}
	router.Kill()
	backEnd.Signal(syscall.SIGCONT)

	awaitLog("uplink is down")
	s.sendLocally(100)
	fleetWantLines(t, s.try(check).want(1, "the check failed for edge-1, edge-2\n").stdout, `edge-1 +Absent +.*nothing listens`, `edge-2 +Absent`)
	for _, h := range s.hubs {
		h.WaitFor("a backlog behind a dead uplink", func(s wire.Status) bool { return s.UplinksUp == 0 && s.PendingChunks >= 100 })
		onTheNode := cliRun(t, "status", "--check", "--connect", h.Endpoint).want(1).stdout
		fleetWantLines(t, onTheNode, h.ID+` +Normal .* 0/1 `, h.ID+`: an uplink is down: .*`+s.endpoint)
	}

	s.start(startRouter)
	awaitLog("uplink is up")
	s.awaitHealthyFleet()
	fleetWantLines(t, s.run(check), `edge-1 +Normal .* 1/1 `, `edge-2 +Normal .* 1/1 `)
	s.wantEveryChunk()
}

func wantDialOutRolesKeptApart(t *testing.T, s *dialOutSite) {
	as := func(role string) probe {
		return openProbe(t, zen.Options{Mode: "client", Connect: []string{s.endpoint}, File: s.etc + "/" + role + ".json5"})
	}
	for _, c := range []struct {
		role, key, payload string
		answered           bool
	}{
		{"consumer", "slim/edge-1/sync/chunks/*", "", true},
		{"sender", "slim/edge-1/sync/chunks/*", "", false},
		{"edge", "slim/edge-1/sync/chunks/*", "", false},
		{"consumer", "slim/edge-1/consumed", probeRawIDs(1), true},
		{"sender", "slim/edge-1/consumed", probeRawIDs(1), false},
		{"edge", "slim/edge-1/consumed", probeRawIDs(1), false},
		{"sender", "slim/edge-1/in/" + probeID(1), "chunk", true},
		{"consumer", "slim/edge-1/in/" + probeID(2), "chunk", false},
		{"edge", "slim/edge-1/in/" + probeID(3), "chunk", false},
	} {
		if replies := as(c.role).get(c.key, c.payload); (len(replies) > 0) != c.answered {
			t.Errorf("a get on %s as %s has the replies %q", c.key, c.role, probePayloads(replies))
		}
	}
}
