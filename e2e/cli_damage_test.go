// The verify and inspect verbs, and a running hub that meets damage.

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// damagedHub returns a stopped hub that holds a folder's chunks, one of them with a flipped bit.
func damagedHub(t *testing.T) (h *hubproc.Hub, outbox, victim string) {
	h = hubproc.Start(t, "hub-a")
	outbox, paths := cliOutbox(t, 12, 400<<10)
	cliSend(t, h, paths...).want(0)
	cliRun(t, "verify", h.Dir).want(1, "another slimhub process is using it")
	h.Stop()
	if r := cliRun(t, "verify", h.Dir).want(0); r.stdout != "no damage. Pending chunks: 12 sound, 0 damaged.\n" {
		t.Fatalf("verify printed %q", r.stdout)
	}
	segment := cliFiles(t, h.Dir)["segment-00000.slim"]
	for name, payload := range cliFiles(t, outbox) {
		if at := bytes.Index(segment, payload); at >= 0 {
			segment[at+1000] ^= 1
			cliWrite(t, filepath.Join(h.Dir, "segment-00000.slim"), segment)
			return h, outbox, name
		}
	}
	t.Fatal("the first segment holds no chunk")
	return nil, "", ""
}

func TestCLIVerifyNamesTheDamagedChunkAndChangesNothing(t *testing.T) {
	t.Parallel()
	h, _, victim := damagedHub(t)
	before := cliFiles(t, h.Dir)
	if r := cliRun(t, "verify", h.Dir).want(1); !strings.Contains(r.stdout, "DAMAGE segment-00000.slim") || !strings.Contains(r.stdout, victim) {
		t.Errorf("verify printed %q", r.stdout)
	}
	if got := damagedIDs(t, h, 1); !slices.Equal(got, []string{victim}) {
		t.Errorf("verify --json lists %v", got)
	}
	var ring struct {
		PendingChunks int `json:"pending_chunks"`
		PendingBytes  int `json:"pending_bytes"`
		Segments      []any
	}
	if err := json.Unmarshal([]byte(cliRun(t, "inspect", "--json", h.Dir).want(0).stdout), &ring); err != nil ||
		ring.PendingChunks != 12 || ring.PendingBytes != 12*400<<10 || len(ring.Segments) != 32 {
		t.Errorf("inspect --json gives %+v, %v", ring, err)
	}
	if r := cliRun(t, "inspect", h.Dir).want(0); !strings.Contains(r.stdout, "64MiB in 32 segments of 2MiB, 9% in use") {
		t.Errorf("inspect printed %q", r.stdout)
	}
	cliWantFiles(t, h.Dir, before)

	empty := t.TempDir()
	cliRun(t, "verify", empty).want(1, "holds no slimhub ring")
	cliRun(t, "inspect", empty+"/missing").want(1, "no such file")
	if entries, err := os.ReadDir(empty); err != nil || len(entries) > 0 {
		t.Errorf("the verbs left %v, %v", entries, err)
	}
}

func TestCLIAHubPassesDamageOnceTakesTheChunkAgainAndStillStops(t *testing.T) {
	t.Parallel()
	h, outbox, victim := damagedHub(t)
	h.Start()
	rest := cliFiles(t, outbox)
	lost := map[string][]byte{victim: rest[victim]}
	delete(rest, victim)
	cliWantFiles(t, cliDrain(t, h), rest)
	cliSend(t, h, filepath.Join(outbox, victim)).want(0)
	cliWantFiles(t, cliDrain(t, h), lost)
	if corrupt := h.Status().CorruptTotal; corrupt != 1 {
		t.Errorf("%d counted", corrupt)
	}
	if listed := cliRun(t, "losses", "--connect", h.Endpoint).want(0).stdout; !strings.Contains(listed, victim) {
		t.Errorf("losses printed %q", listed)
	}
	h.Signal(os.Interrupt)
	if h.Wait() != 0 || strings.Count(h.Log(), "damaged chunks will not be delivered") != 1 {
		t.Errorf("after SIGINT:\n%s", h.Log())
	}
	if r := cliRun(t, "verify", h.Dir).want(0); !strings.Contains(r.stdout, "lost earlier to damage: chunk "+victim) || !strings.Contains(h.Log(), "ids="+victim) {
		t.Errorf("verify or the log does not name %s:\n%s%s", victim, r.stdout, h.Log())
	}
	if got := damagedIDs(t, h, 0); !slices.Equal(got, []string{victim}) {
		t.Errorf("verify --json lists %v", got)
	}
}

func damagedIDs(t *testing.T, h *hubproc.Hub, status int) []string {
	var verdict struct {
		DamagedIDs []string `json:"damaged_ids"`
	}
	if err := json.Unmarshal([]byte(cliRun(t, "verify", "--json", h.Dir).want(status).stdout), &verdict); err != nil {
		t.Fatal(err)
	}
	return verdict.DamagedIDs
}
