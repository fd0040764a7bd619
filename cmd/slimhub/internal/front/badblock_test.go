// One pending chunk lies in a bad block, and the built programs read the hub. That runs in the
// test, with both front ends, since only the simulated disk can lose a single block.

package front_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"slimhub/cmd/slimhub/internal/front/nhsp"
	"slimhub/cmd/slimhub/internal/front/report"
	"slimhub/cmd/slimhub/internal/front/zenoh"
	"slimhub/hub"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/vfs/sim"
	"slimhub/internal/wire"
)

func TestMain(m *testing.M) { hubproc.Main(m) }

const chunkCount, chunkBytes = 100, 10_000

// A hastyClock runs twenty times too fast, so that the hub soon takes a failed read for a lasting one.
type hastyClock struct{ began time.Time }

func (c hastyClock) WallNs() int64          { return c.began.Add(c.Elapsed()).UnixNano() }
func (c hastyClock) Elapsed() time.Duration { return 20 * time.Since(c.began) }

type badHub struct {
	*hub.Hub
	t             *testing.T
	disk          *sim.Disk
	endpoint, url string
	badID         string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startBadHub returns a hub with the chunks from 1 to chunkCount, which cannot read chunk bad.
func startBadHub(t *testing.T, bad int) *badHub {
	t.Parallel()
	b := &badHub{t: t, disk: sim.New(1), endpoint: "tcp/" + hubproc.FreeAddress(t), badID: wire.FormatID(simhub.ID(bad))}
	rig := simhub.OnDisk(t, b.disk)
	o := &rig.Options
	o.CapacityBytes, o.SegmentBytes, o.MaxChunkBytes, o.AckSlots = 8<<20, 256<<10, 16<<10, 1024
	o.Machine.Clock, o.RedeliverAfter, o.Log = hastyClock{time.Now()}, time.Hour, slog.New(slog.DiscardHandler)
	rig.Open().Send(chunkBytes, simhub.Range(1, chunkCount)...)
	b.Hub = rig.Hub

	names, err := b.disk.List()
	must(t, err)
	for _, name := range names {
		if at := bytes.Index(b.disk.Contents(name), simhub.Payload(bad, chunkBytes)); at >= 0 {
			b.disk.BreakBlock(name, at+chunkBytes/2)
		}
	}

	ctx, stop := context.WithCancel(context.Background())
	ran := make(chan error)
	go func() { ran <- b.Run(ctx) }()
	front, err := zenoh.Open(b.Hub, &report.Reporter{Hub: b.Hub, HubID: "hub-a"}, zenoh.Options{HubID: "hub-a", Listen: []string{b.endpoint}, Log: o.Log})
	must(t, err)
	node, err := nhsp.Start(b.Hub, nhsp.Options{Addr: "127.0.0.1:0", Log: o.Log})
	must(t, err)
	b.url = "http://" + node.Addr().String()
	t.Cleanup(func() {
		stop()
		must(t, <-ran)
		must(t, front.Close())
		must(t, node.Close())
	})
	return b
}

func (b *badHub) run(program string, args ...string) (status int, output string) {
	p := hubproc.Spawn(b.t, exec.Command(program, args...))
	return p.Wait(), p.Log()
}

// wantRecvToNameIt also wants every other chunk.
func (b *badHub) wantRecvToNameIt(flags ...string) {
	inbox := b.t.TempDir()
	status, output := b.run(hubproc.Program(b.t), append([]string{"recv", inbox, "--until-drained", "--connect", b.endpoint}, flags...)...)
	_, complaint, _ := strings.Cut(output, "slimhub: ")
	files, _ := os.ReadDir(inbox) // a failure shows in the count
	if status != 1 || !strings.Contains(complaint, b.badID) || len(files) != chunkCount-1 {
		b.t.Errorf("recv exited with %d, after %d files, and said %q", status, len(files), complaint)
	}
	b.t.Log(complaint)
}

func TestACopyThatLacksAnUnreadableChunkFailsAndNamesIt(t *testing.T) {
	startBadHub(t, 50).wantRecvToNameIt("--no-confirm")
}

func TestACopyThatLacksOnlyTheLastChunkFailsToo(t *testing.T) {
	startBadHub(t, chunkCount).wantRecvToNameIt("--no-confirm")
}

func TestTheCollectorComesBackForAnUnreadableChunk(t *testing.T) {
	for name, flags := range map[string][]string{"mirroring": nil, "confirming": {"--confirm"}} {
		t.Run(name, func(t *testing.T) {
			b, db := startBadHub(t, 50), filepath.Join(t.TempDir(), "fleet.db")
			collector, args := hubproc.Build(t, "slimhub/cmd/slimcollect"), append([]string{"--db", db, "--node", b.url}, flags...)
			awaitStatus := func(phrases ...string) {
				hubproc.Eventually(t, strings.Join(phrases, " and "), func() bool {
					_, output := b.run(collector, "status", "--db", db, "--json")
					return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(output, phrase) })
				})
			}
			first := hubproc.Spawn(t, exec.Command(collector, append(args, "--interval=50ms")...))
			awaitStatus(`"failing"`, `"records":99,`, `"owed":0,`, b.badID)
			first.Stop()
			if pending := b.Status().PendingChunks; name == "confirming" && pending != 1 {
				t.Errorf("%d chunks are pending beside the bad block", pending)
			}

			b.disk.MendBlocks()
			if status, output := b.run(collector, append(args, "--once")...); status != 0 {
				t.Errorf("once the disk was mended, the collector exited with %d:\n%s", status, output)
			}
			awaitStatus(`"current"`, `"records":100,`, `"owed":0,`)
		})
	}
}
