//go:build long

// The kills at full size: `make relay-test`.

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFullSizeFolder(t *testing.T) {
	r := newRig(t, 2, "--on-full=reject", "--capacity=256MiB")
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	r.source, err = filepath.EvalSymlinks(strings.TrimSpace(string(root)))
	must(t, err)
	r.relayFolderUnderKills("10MiB", 3*time.Second)
}

func TestFullSizeStream(t *testing.T) {
	newRig(t, 2, "--on-full=reject", "--capacity=256MiB").relayStreamUnderKills(2<<30, "50MiB", 12*time.Second)
}
