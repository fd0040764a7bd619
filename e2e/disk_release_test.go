//go:build cgo

// Rings that pass between the last release and this hub.

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestDiskTheReleaseOpensARingUntilItHoldsSomethingNew(t *testing.T) {
	t.Parallel()
	h, release := hubproc.New(t, "hub-a", operatorTinyRing...), hubproc.Release(t, "slimhub")
	outbox, files := cliOutbox(t, 90, 8<<10)
	for i, program := range []string{release, "", release} {
		h.Program = program
		h.Start()
		cliSend(t, h, files[30*i:][:30]...).want(0)
		h.Kill()
	}
	h.Program = ""
	h.Start()
	want, dropped := cliFiles(t, outbox), filepath.Base(files[0])
	cliWantFiles(t, cliDrain(t, h, "--no-confirm"), want)
	cliRun(t, "drop", "--connect", h.Endpoint, "--hub", h.ID, dropped).want(0)
	delete(want, dropped)
	h.Stop()

	h.Program = release
	cliRunCommand(t, h.Command()).want(1, "losses.slim: it has format version 2")
	if err := os.Rename(h.Dir+"/losses.slim", h.Dir+".losses"); err != nil {
		t.Fatal(err)
	}
	h.Start()
	cliWantFiles(t, cliDrain(t, h, "--no-confirm"), want)
	h.Stop()

	cliRun(t, "new-id", h.Dir).want(0)
	before := cliFiles(t, h.Dir)
	cliRunCommand(t, h.Command()).want(1, "ring.slim: it has format version 2")
	cliWantFiles(t, h.Dir, before)
}

func TestDiskBothReleasesRefuseARingForSmallChunksByName(t *testing.T) {
	t.Parallel()
	h := hubproc.New(t, "hub-a", operatorTinyRing...)
	cliRun(t, append([]string{"init", "--data-dir", h.Dir, "--smallest-chunk", "256"}, operatorTinyRing...)...).want(0)
	before := cliFiles(t, h.Dir)
	for _, release := range hubproc.Releases {
		h.Program = hubproc.ReleaseOf(t, release, "slimhub")
		cliRunCommand(t, h.Command()).want(1, "segment-00000.slim: it has format version 3")
	}
	cliWantFiles(t, h.Dir, before)
}
