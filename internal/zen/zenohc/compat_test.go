//go:build cgo && !purego && !goengine

package zenohc

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A release's CGO_CFLAGS differ from this build's only in the folder of the header that zenoh-go needs.
// So a program builds with them if C sees the same declarations, which is far quicker to find out.
func TestEachReleasesDocumentedFlagsGiveTheSameHeader(t *testing.T) {
	goEnv := func(name string) []string {
		return strings.Fields(string(must(exec.Command("go", "env", name).Output())))
	}
	compiler, flags := goEnv("CC"), goEnv("CGO_CFLAGS")
	header := func(flags ...string) string {
		cmd := exec.Command(compiler[0], slices.Concat(compiler[1:], flags, []string{"-E", "-P", "-"})...)
		cmd.Stdin = strings.NewReader(`#include "zenoh.h"`)
		text, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, text)
		}
		return strings.Join(strings.Fields(string(text)), " ")
	}
	want := header(flags...)
	others := slices.DeleteFunc(flags, func(flag string) bool { return filepath.Base(flag) == "compat" })
	for _, folder := range []string{"internal/zen/compat", "internal/zen/zenohc/compat"} {
		if header(append([]string{"-I../../../" + folder}, others...)...) != want {
			t.Errorf("with %s first on the include path, zenoh.h declares something else", folder)
		}
	}
}
