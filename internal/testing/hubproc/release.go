//go:build cgo

// The programs of the last release. They need libzenohc, so a test that runs them has the
// constraint above too. With cgo and -tags goengine they meet the Go engine.

package hubproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Release returns the path of slimhub or filerelay as they were released. They
// come from $SLIMHUB_TEST_RELEASE_DIR if that is set, and else are built once from git's history.
func Release(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("SLIMHUB_TEST_RELEASE_DIR")
	if dir == "" {
		dir = buildOnce(tb, "release", func(output string) *exec.Cmd {
			return exec.Command("sh", "-c", `"$(go list -m -f '{{.Dir}}' slimhub)/scripts/release.sh" "$0"`, output)
		})
	}
	program := filepath.Join(dir, name)
	if _, err := os.Stat(program); err != nil {
		tb.Fatalf("the release has no %s: %v", name, err)
	}
	return program
}
