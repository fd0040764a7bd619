//go:build long

// The manual's steps for a module of one's own, run as they are written.

package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
)

func TestTheManualsStepsBuildAProgramWithNoC(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/guides/client.md")
	check(t, err)
	_, section, _ := strings.Cut(string(manual), "## In a module of your own")
	_, steps, _ := strings.Cut(section, "```sh\n")
	steps, _, _ = strings.Cut(steps, "```")
	clone, err := filepath.Abs("..")
	check(t, err)

	shell := exec.Command("sh", "-ec", steps)
	shell.Dir, shell.Env = t.TempDir(), append(os.Environ(), "CLONE="+clone, "CC=false")
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	for program, magic := range map[string]string{"hello-linux-arm64": "\x7fELF", "hello-darwin-arm64": "\xcf\xfa\xed\xfe"} {
		if built, err := os.ReadFile(filepath.Join(shell.Dir, program)); !strings.HasPrefix(string(built), magic) {
			t.Errorf("%s is not a program for its system: %v", program, err)
		}
	}
	hub := hubproc.Start(t, "a")
	if output, err := exec.Command(filepath.Join(shell.Dir, "hello"), hub.Endpoint, "one", "two").Output(); string(output) != "one\ntwo\n" || err != nil {
		t.Errorf("the example printed %q, %v", output, err)
	}
}
