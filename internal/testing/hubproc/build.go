// Package hubproc runs the project's real programs for tests and benchmarks:
// it builds them, starts hubs on free loopback ports, signals and restarts
// them, and waits for conditions. Whatever it starts ends with the test.
//
// Only tests and benchmarks import it, and it may import any of slimhub.
// Its one lock, in built, guards the programs built so far.
package hubproc

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"slimhub/internal/zen"
)

// SingleFile is true where the tests and their programs use the Go engine, and false in the
// full edition, which uses zenoh-go.
const SingleFile = zen.Engine != "zenoh-go"

// built is the folder of the programs that this test binary has built, and their names.
var built struct {
	sync.Mutex
	dir   string
	names map[string]bool
}

// Main is the body of TestMain in a package that runs programs. It removes what
// [Build] has built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "slimhub-programs-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	built.dir, built.names = dir, map[string]bool{}
	status := m.Run()
	_ = os.RemoveAll(dir) // the tests' result matters more
	os.Exit(status)
}

// Program returns the path of the slimhub program: $SLIMHUB_TEST_BIN if that is
// set, else a build of this checkout.
func Program(tb testing.TB) string {
	tb.Helper()
	if program := os.Getenv("SLIMHUB_TEST_BIN"); program != "" {
		return program
	}
	return Build(tb, "slimhub/cmd/slimhub")
}

// Build returns the path of a main package's program, in the edition of the test. It takes the first in
// $SLIMHUB_TEST_PROGRAMS, which lists folders as $PATH does, and else builds it once for each test binary.
func Build(tb testing.TB, importPath string) string {
	tb.Helper()
	return build(tb, importPath, SingleFile)
}

// Router returns the path of a Zenoh router on libzenohc, whatever the edition of the test. It needs cgo.
func Router(tb testing.TB) string {
	tb.Helper()
	return build(tb, "slimhub/e2e/testdata/router", false)
}

func build(tb testing.TB, importPath string, goEngine bool) string {
	tb.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("SLIMHUB_TEST_PROGRAMS")) {
		if program := filepath.Join(dir, path.Base(importPath)); exists(program) {
			return program
		}
	}
	return buildOnce(tb, path.Base(importPath), func(program string) *exec.Cmd {
		tags := "-tags=nethttpomithttp2"
		if goEngine {
			tags += ",goengine"
		}
		return exec.Command("go", "build", "-buildvcs=false", tags, "-ldflags=-s -w", "-o", program, importPath)
	})
}

// buildOnce returns the path of the file or folder called name, which command makes the first time.
func buildOnce(tb testing.TB, name string, command func(output string) *exec.Cmd) string {
	tb.Helper()
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		tb.Fatal("this package needs: func TestMain(m *testing.M) { hubproc.Main(m) }")
	}
	output := filepath.Join(built.dir, name)
	if !built.names[name] {
		if printed, err := command(output).CombinedOutput(); err != nil {
			tb.Fatalf("building %s: %v\n%s", name, err, printed)
		}
		built.names[name] = true
	}
	return output
}
