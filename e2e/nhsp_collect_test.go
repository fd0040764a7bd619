// The built collector against real hubs, killed at random.

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testnode"
	"slimhub/internal/wire"
)

type nhspCollector struct {
	*hubproc.Process
	tb   testing.TB
	db   string
	args []string
}

func newNHSPCollector(tb testing.TB, args ...string) *nhspCollector {
	return &nhspCollector{tb: tb, db: filepath.Join(tb.TempDir(), "fleet.db"), args: args}
}

func (c *nhspCollector) start() {
	program := hubproc.Build(c.tb, "slimhub/cmd/slimcollect")
	c.Process = hubproc.Spawn(c.tb, exec.Command(program, append([]string{"--db", c.db}, c.args...)...))
}

// stop first waits for the collector to be up, since SIGTERM would kill one that has only just begun.
func (c *nhspCollector) stop() {
	c.tb.Helper()
	hubproc.Eventually(c.tb, "the collector to be up", func() bool { return c.Exited() || strings.Contains(c.Log(), "msg=collecting") })
	c.Stop()
}

// killDuring starts the collector and kills it at a random moment, again and again until work is done.
func (c *nhspCollector) killDuring(random *rand.Rand, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	defer func() { <-done }()
	for kills := 0; ; kills++ {
		select {
		case <-done:
			if kills >= 3 {
				return
			}
		default:
		}
		c.start()
		time.Sleep(time.Duration(random.IntN(120_000)) * time.Microsecond)
		if c.Exited() {
			c.tb.Fatalf("the collector ended by itself:\n%s", c.Log())
		}
		c.Kill()
	}
}

// rows returns the JSON of a node's live rows by id, or nil while the file cannot be read.
func (c *nhspCollector) rows(nodeID string) map[string]string {
	output, err := exec.Command(hubproc.Build(c.tb, "slimhub/e2e/testdata/rows"), c.db, nodeID).Output()
	if failure, failed := errors.AsType[*exec.ExitError](err); failed {
		c.tb.Logf("no rows yet: %s", failure.Stderr)
		return nil
	}
	var found map[string]string
	nhspMust(c.tb, json.Unmarshal(output, &found))
	return found
}

func (c *nhspCollector) waitForRows(nodeID string, want map[string]string) {
	c.tb.Helper()
	hubproc.Eventually(c.tb, "the rows of "+nodeID, func() bool { return maps.Equal(c.rows(nodeID), want) })
}

// collectorNode is a row of `slimcollect status --json`.
type collectorNode struct {
	NodeID                string `json:"node_id"`
	LastError             string `json:"last_error"`
	LastSeq               int64  `json:"last_seq"`
	State                 string
	Records, Owed, Resets int64
}

func (c *nhspCollector) status() (nodes []collectorNode, err error) {
	output, err := exec.Command(hubproc.Build(c.tb, "slimhub/cmd/slimcollect"), "status", "--db", c.db, "--json").Output()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(output, &nodes)
	return nodes, err
}

func (c *nhspCollector) waitForStatus(nodeID string, condition func(collectorNode) bool) {
	c.tb.Helper()
	hubproc.Eventually(c.tb, "the status of "+nodeID, func() bool {
		nodes, _ := c.status()
		for _, node := range nodes {
			if node.NodeID == nodeID {
				return condition(node)
			}
		}
		return false
	})
}

func nhspRows(chunks hubproc.Chunks, end int) map[string]string {
	rows := map[string]string{}
	for n := range end {
		rows[wire.FormatID(chunks.ID(n))] = `"` + base64.StdEncoding.EncodeToString(chunks.Payload(n)) + `"`
	}
	return rows
}

func TestNHSPCollectorMirrorsAFleetThroughKills(t *testing.T) {
	t.Parallel()
	seed := hubproc.Seed(t)
	random, edits := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
	// The same ids, and other bytes.
	chunksA, chunksB := hubproc.Chunks{Seed: seed, MinBytes: 1, MaxBytes: 999}, hubproc.Chunks{Seed: seed, MinBytes: 1, MaxBytes: 299}
	a, b, general := newNHSPHub(t, "a"), newNHSPHub(t, "b"), testnode.Start(t)
	edit := func(prefix string, count int) {
		for range count {
			id := fmt.Sprintf("%s/é ?#%%%d", prefix, edits.IntN(100))
			if edits.IntN(4) == 0 {
				general.Delete(id)
			} else {
				general.Put(id, fmt.Sprintf([]string{`%d`, `"%d"`, `{"a":[%d,null,{"b":1e400}]}`}[edits.IntN(3)], edits.Uint64()))
			}
			time.Sleep(200 * time.Microsecond) // so that kills fall among the edits
		}
	}
	a.Start()
	b.Start()
	a.send(chunksA, 0, 1200)
	b.send(chunksB, 0, 300)
	b.Kill()
	c := newNHSPCollector(t, "--interval=10ms", "--node", a.url(), "--node", b.url(), "--node", general.URL)

	c.killDuring(random, func() {
		edit("old", 500)
		a.send(chunksA, 1200, 1600)
	})
	c.start()
	c.waitForRows(a.url(), nhspRows(chunksA, 1600))
	c.waitForStatus(b.url(), func(s collectorNode) bool { return strings.Contains(s.LastError, "refused") })
	// Only a seq that falls shows the reset below, and a snapshot alone leaves the collector's at 0.
	const editsAfterReset = 150
	c.waitForStatus(general.URL, func(s collectorNode) bool { return s.State == "current" && s.LastSeq > 1+editsAfterReset })
	want := general.Data()
	c.waitForRows(general.URL, want)
	c.Kill()

	general.Reset("")
	for id := range want { // one id lives on; a reset drops none of the other rows
		general.Put(id, `"after the reset"`)
		break
	}
	b.Start()
	c.killDuring(random, func() {
		edit("new", editsAfterReset)
		b.send(chunksB, 300, 600)
	})
	c.start()
	maps.Copy(want, general.Data())
	c.waitForRows(general.URL, want)
	c.waitForRows(a.url(), nhspRows(chunksA, 1600))
	c.waitForRows(b.url(), nhspRows(chunksB, 600))
	c.waitForStatus(general.URL, func(s collectorNode) bool { return s.Resets == 1 })
	c.waitForStatus(b.url(), func(s collectorNode) bool { return s.Resets == 0 && s.State == "current" })
	c.stop()
	if pending := a.Status().PendingChunks; pending != 1600 {
		t.Errorf("%d chunks are pending, though nothing was to be confirmed", pending)
	}
}

func TestNHSPCollectorDrainsHubsThroughKills(t *testing.T) {
	t.Parallel()
	const rounds, each = 5, 120
	seed := hubproc.Seed(t)
	random := rand.New(rand.NewPCG(seed, 0))
	hubs := []*nhspHub{newNHSPHub(t, "a"), newNHSPHub(t, "b")}
	chunks := func(i int) hubproc.Chunks {
		return hubproc.Chunks{Seed: seed + uint64(i), MinBytes: 1, MaxBytes: 999}
	}
	c := newNHSPCollector(t, "--confirm", "--interval=10ms", "--node", hubs[0].url(), "--node", hubs[1].url())
	for _, h := range hubs {
		h.Start()
	}
	for round := range rounds {
		victim := hubs[random.IntN(len(hubs))]
		c.killDuring(random, func() {
			for i, h := range hubs {
				h.send(chunks(i), round*each, (round+1)*each)
			}
		})
		c.start()
		time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
		victim.Kill()
		victim.Start()
		c.Kill()
	}
	c.start()
	for i, h := range hubs {
		h.WaitFor("an empty ring", func(s client.HubStatus) bool { return s.PendingChunks == 0 })
		if got := c.rows(h.url()); !maps.Equal(got, nhspRows(chunks(i), rounds*each)) {
			t.Errorf("hub %s is empty, and the database has %d of its %d chunks, or other bytes", h.ID, len(got), rounds*each)
		}
		c.waitForStatus(h.url(), func(s collectorNode) bool { return s.Owed == 0 && s.Resets == 0 })
	}
	c.stop()
}

func TestNHSPCollectorSkipsNothingAfterARestore(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"mirroring": nil, "confirming": {"--confirm"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, chunks, backup := newNHSPHub(t, "a", operatorTinyRing...), hubproc.Chunks{Seed: 1, MinBytes: 100}, t.TempDir()
			c := newNHSPCollector(t, append(flags, "--once", "--node", h.url())...)
			collect := func() {
				c.start()
				if status := c.Wait(); status != 0 {
					t.Fatalf("the collector exited with %d", status)
				}
			}
			h.Start()
			h.send(chunks, 0, 10)
			h.Stop()
			nhspMust(t, os.CopyFS(backup, os.DirFS(h.Dir)))
			h.Start()
			h.send(chunks, 10, 30)
			collect()

			h.Stop()
			h.Start()
			collect()
			if !strings.Contains(c.Log(), "received=0") || strings.Contains(c.Log(), "WARN") {
				t.Errorf("a mere restart was not free:\n%s", c.Log())
			}

			h.Stop()
			h.Dir = backup
			h.Start()
			h.send(chunks, 30, 60)
			collect()
			if got := c.rows(h.url()); !maps.Equal(got, nhspRows(chunks, 60)) {
				t.Errorf("the database has %d of 60 chunks", len(got))
			}
			if !strings.Contains(c.Log(), "seq went back") {
				t.Errorf("the rewind is not logged:\n%s", c.Log())
			}
			if pending := h.Status().PendingChunks; name == "confirming" && pending != 0 {
				t.Errorf("%d chunks are left on the hub", pending)
			}
		})
	}
}
