// Mixed versions: what only the second release has, beside today's programs. It needs no C.

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"slimhub/internal/testing/hubproc"
)

// eachMix runs test twice: with the second release as first and this checkout as second, and the other way round.
// Each of them returns the path of a program by its name.
func eachMix(t *testing.T, test func(t *testing.T, first, second func(name string) string)) {
	t.Parallel()
	for _, order := range []string{"released, then new", "new, then released"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			released := func(name string) string { return hubproc.ReleaseOf(t, hubproc.SecondRelease, name) }
			today := func(name string) string { return hubproc.Build(t, "slimhub/cmd/"+name) }
			if order == "released, then new" {
				test(t, released, today)
			} else {
				test(t, today, released)
			}
		})
	}
}

func TestSecondReleaseSharesARingWithThisHub(t *testing.T) {
	eachMix(t, func(t *testing.T, first, second func(string) string) {
		wantRingPassedOn(t, first("slimhub"), second("slimhub"))
	})
}

// wantRingPassedOn has one program fill several segments, and another find every chunk, confirmation and loss.
func wantRingPassedOn(t *testing.T, from, to string) {
	h := hubproc.New(t, "hub-a")
	h.Program = from
	h.Start()
	outbox, files := cliOutbox(t, 60, 100<<10)
	cliSend(t, h, files[:20]...).want(0)
	cliDrain(t, h)
	cliSend(t, h, files[20:]...).want(0)
	cliRun(t, "drop", "--connect", h.Endpoint, "--hub", h.ID, filepath.Base(files[20])).want(0)
	listed := func() (chunks []string) {
		page := newProbe(t, h.Endpoint).pending("")
		for _, chunk := range page.Chunks {
			chunks = append(chunks, fmt.Sprint(page.RingID, chunk.Seq, chunk.ID))
		}
		return chunks
	}
	before := listed()
	h.Kill()

	h.Program = to
	h.Start()
	cliSend(t, h, slices.Concat(files[:20], files[21:])...).want(0) // it knows these, and stores none again
	if after := listed(); len(after) != 39 || !slices.Equal(after, before) {
		t.Errorf("pending were %v, and are %v", before, after)
	}
	fleetWantLines(t, cliRun(t, "losses", "--connect", h.Endpoint).want(0).stdout, `.*dropped`)
	want := cliFiles(t, outbox)
	for _, gone := range files[:21] {
		delete(want, filepath.Base(gone))
	}
	cliWantFiles(t, cliDrain(t, h), want)
}

func TestSecondReleaseVerbsWorkWithTheOtherVersionsHub(t *testing.T) {
	eachMix(t, func(t *testing.T, hub, verbs func(string) string) {
		h := hubproc.New(t, "hub-a")
		h.Program = hub("slimhub")
		h.Start()
		run := func(args ...string) string {
			return cliRunCommand(t, exec.Command(verbs("slimhub"), append(args, "--connect", h.Endpoint)...)).want(0).stdout
		}
		outbox, files := cliOutbox(t, 20, 1000)
		dropped, inbox := filepath.Base(files[0]), t.TempDir()
		run(append([]string{"send"}, files...)...)
		fleetWantLines(t, run("status", "--check"), `hub-a +Normal .* 20 `)
		fleetWantLines(t, run("pending"), `.*`+dropped)
		run("drop", "--hub", h.ID, dropped)
		fleetWantLines(t, run("losses"), `.*dropped`)
		run("recv", "--shared", "--until-drained", inbox)

		want := cliFiles(t, outbox)
		delete(want, dropped)
		cliWantFiles(t, inbox, want)
		h.WaitFor("an empty ring", nothingPending)
	})
}

func TestSecondReleaseRelayPassesAFolderToTheOtherVersion(t *testing.T) {
	eachMix(t, func(t *testing.T, sender, receiver func(string) string) {
		h, home := hubproc.Start(t, "hub-a"), t.TempDir()
		key, copied := filepath.Join(home, "key"), filepath.Join(home, "copy")
		relay := func(program string, args ...string) {
			cmd := exec.Command(program, args...)
			cmd.Env = append(hubproc.Environ(), "XDG_STATE_HOME="+home)
			cliRunCommand(t, cmd).want(0)
		}
		source, _ := cliOutbox(t, 3, 1_500_000)
		relay(sender("slimrelay"), "keygen", key)
		relay(sender("slimrelay"), "send", "--key", key, "--connect", h.Endpoint, source)
		receive := []string{"recv", "--key", key, "--connect", h.Endpoint, "--until-drained", copied}
		// Receivers are upgraded first. One that was not leaves the new format on the hub, for when it is.
		if receiver("slimrelay") == hubproc.ReleaseOf(t, hubproc.SecondRelease, "slimrelay") {
			cliRunCommand(t, exec.Command(receiver("slimrelay"), receive...)).want(1)
		}
		relay(hubproc.Build(t, "slimhub/cmd/slimrelay"), receive...)

		got := cliFiles(t, copied)
		maps.DeleteFunc(got, func(path string, _ []byte) bool { return path[0] == '.' }) // the receiver's own state
		if want := cliFiles(t, source); !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%d files arrived, which differ from the %d that were sent", len(got), len(want))
		}
	})
}

func TestSecondReleaseCollectorDrainsTheOtherVersionsHub(t *testing.T) {
	eachMix(t, func(t *testing.T, hub, collector func(string) string) {
		h, c := newNHSPHub(t, "hub-a"), newNHSPCollector(t)
		h.Program = hub("slimhub")
		h.Start()
		chunks := hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 100}
		h.send(chunks, 0, 20)
		c.Process = hubproc.Spawn(t, exec.Command(collector("slimcollect"), "--db", c.db, "--confirm", "--node", h.url()))
		h.WaitFor("an empty ring", nothingPending)
		if rows := c.rows(h.url()); !maps.Equal(rows, nhspRows(chunks, 20)) {
			t.Errorf("the collector has these rows: %v", rows)
		}
	})
}
