// The programs of the releases, for the tests of mixed versions.

package hubproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The releases, each named by its commit. mk/api.mk lists them too.
const (
	// FirstRelease has slimhub and filerelay. They need libzenohc, so a test that runs them needs cgo.
	FirstRelease = "94b5d32"
	// SecondRelease has slimhub, slimrelay and slimcollect, as static files.
	SecondRelease = "affae6c"
)

// Releases lists every release, the oldest first.
var Releases = []string{FirstRelease, SecondRelease}

// Release is [ReleaseOf] the first release.
func Release(tb testing.TB, name string) string {
	tb.Helper()
	return ReleaseOf(tb, FirstRelease, name)
}

// ReleaseOf returns the path of a program as it was released. $SLIMHUB_TEST_RELEASE_DIR holds those of the
// first release, and a folder for each later one. What it lacks is built once, from git's history.
func ReleaseOf(tb testing.TB, release, name string) string {
	tb.Helper()
	if dir := os.Getenv("SLIMHUB_TEST_RELEASE_DIR"); dir != "" {
		if release != FirstRelease {
			dir = filepath.Join(dir, release)
		}
		if program := filepath.Join(dir, name); exists(program) {
			return program
		}
	}
	program := filepath.Join(buildOnce(tb, release, func(output string) *exec.Cmd {
		return exec.Command("sh", "-c", `"$(go list -m -f '{{.Dir}}' slimhub)/scripts/release.sh" "$@"`, "sh", release, output)
	}), name)
	if !exists(program) {
		tb.Fatalf("release %s has no %s", release, name)
	}
	return program
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
