// The relay in the router's place, dialled by the hubs.

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestFleetKeepsItsLinksToARelayThatListens(t *testing.T) {
	t.Parallel()
	s := newDialOutSite(t)
	if err := os.Symlink(hubproc.Build(t, "slimhub/cmd/slimrelay"), filepath.Join(s.dir, "bin/slimrelay")); err != nil {
		t.Fatal(err)
	}
	s.run("slimrelay keygen key")
	s.sendLocally(3) // the relay cannot open these, which is what makes one that dials read anew
	receiver := s.start("slimrelay recv --key key --zenoh-config /etc/slimhub/router.json5 copy")
	for _, name := range []string{"first", "second"} {
		for _, h := range s.hubs {
			stream := name + "-" + h.ID
			s.run("echo " + stream + " | XDG_STATE_HOME=$PWD slimrelay send --key key --connect " + h.Endpoint + " --name " + stream + " -")
			hubproc.Eventually(t, stream+" to arrive", func() bool {
				text, _ := os.ReadFile(filepath.Join(s.dir, "copy", stream)) // until then it is missing
				return string(text) == stream+"\n"
			})
		}
	}
	for _, h := range s.hubs {
		if links := strings.Count(h.Log(), "uplink is up"); links != 1 || h.Status().UplinksUp != 1 {
			t.Errorf("%s has had %d links to the relay, which printed:\n%s", h.ID, links, receiver.Log())
		}
	}
}
