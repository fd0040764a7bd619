// Package hubproc runs the project's real programs for tests and benchmarks:
// it builds them, starts hubs on free loopback ports, signals and restarts
// them, and waits for conditions. Whatever it starts ends with the test.
package hubproc

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
)

var built struct {
	sync.Mutex
	dir      string
	programs map[string]string // by import path
}

// Main is the body of TestMain in a package that runs programs. It removes what
// [Build] has built.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "slimhub-programs-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	built.dir, built.programs = dir, map[string]string{}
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

// Build builds a main package, once for each test binary, and returns its path.
func Build(tb testing.TB, importPath string) string {
	tb.Helper()
	built.Lock()
	defer built.Unlock()
	if built.dir == "" {
		tb.Fatal("this package needs: func TestMain(m *testing.M) { hubproc.Main(m) }")
	}
	if program, ok := built.programs[importPath]; ok {
		return program
	}
	program := filepath.Join(built.dir, path.Base(importPath))
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, importPath).CombinedOutput(); err != nil {
		tb.Fatalf("building %s: %v\n%s", importPath, err, output)
	}
	built.programs[importPath] = program
	return program
}
