// Package manual lets tests keep the manual's generated tables current. Only tests import it.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Table fails the test unless the page under docs/ has these rows, the first being the header,
// under the comment "generated: NAME". Under `make docs` it writes them there instead.
func Table(tb testing.TB, page, name string, rows [][]string) {
	tb.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		tb.Fatal(err)
	}
	path := filepath.Join(filepath.Dir(string(module)), "docs", page)
	text, err := os.ReadFile(path)
	marker := "<!-- generated: " + name + " -->\n"
	before, rest, found := strings.Cut(string(text), marker)
	if !found {
		tb.Fatalf("%s lacks %q: %v", page, marker, err)
	}
	for strings.HasPrefix(rest, "|") {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	current := before + marker
	for i, row := range rows {
		for _, cell := range row {
			current += "| " + strings.ReplaceAll(cell, "|", `\|`) + " "
		}
		current += "|\n"
		if i == 0 {
			current += strings.Repeat("|---", len(row)) + "|\n"
		}
	}
	current += rest
	if os.Getenv("SLIMHUB_TEST_WRITE_MANUAL") != "" {
		if err := os.WriteFile(path, []byte(current), 0o644); err != nil {
			tb.Fatal(err)
		}
	} else if current != string(text) {
		tb.Errorf("the table of %s in docs/%s is stale: run make docs", name, page)
	}
}
