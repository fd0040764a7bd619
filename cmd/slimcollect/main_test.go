package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slimhub/internal/testing/testnode"
)

func wantRun(t *testing.T, status int, text string, args ...string) string {
	t.Helper()
	var output strings.Builder
	if got := run(t.Context(), args, &output, &output); got != status || !strings.Contains(output.String(), text) {
		t.Errorf("%q exited with %d, want %d and %q:\n%s", args, got, status, text, &output)
	}
	return output.String()
}

func TestHelpAndVersion(t *testing.T) {
	wantRun(t, 0, "On any other node it DELETES THE RECORD", "--help")
	wantRun(t, 0, "--force", "rebuild", "-h")
	wantRun(t, 0, "Example", "status", "--help")
	wantRun(t, 0, "slimcollect dev\n", "--version")
}

func TestMistakesAreNamedAndTouchNothing(t *testing.T) {
	dir, url := t.TempDir(), testnode.Start(t).URL
	t.Chdir(dir)
	for line, cause := range map[string]string{
		"":                                       "--node is required",
		"status":                                 "--db is required",
		"--db x status":                          "come first",
		"--db x --nodes URL":                     "unknown flag",
		"--db x --node edge:7448":                "such as http://",
		"--db x --node http://u:s3cret@h":        "no user or password",
		"--db x --node URL?token=s3cret":         "no query",
		"--db x --node URL --node URL/":          "given twice",
		"--db x --node URL --types make":         `"make" is not create`,
		"--db x --node URL --interval 0s":        "--interval must be",
		"--db x --node URL --max-record big":     "--max-record",
		"--db x --node URL --token-file missing": "no such file",
		"--db x --node URL --ca /dev/null":       "no PEM certificate",
		"rebuild --db x --node URL --node URL/b": "one --node",
	} {
		if output := wantRun(t, 2, cause, strings.Fields(strings.ReplaceAll(line, "URL", url))...); strings.Contains(output, "s3cret") {
			t.Errorf("a secret is quoted: %s", output)
		}
	}
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestNodeFlagsApplyToTheNodeBeforeThem(t *testing.T) {
	dir := t.TempDir()
	db := filepath.Join(dir, "db")
	node := func(token string) (url, tokenFile string) {
		n := testnode.Start(t)
		n.Put("a", `1`)
		n.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			wrong := r.Header.Get("Authorization") != "Bearer "+token
			if wrong {
				w.WriteHeader(http.StatusUnauthorized)
			}
			return wrong
		})
		if err := os.WriteFile(filepath.Join(dir, token), []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
		return n.URL, filepath.Join(dir, token)
	}
	a, tokenA := node("aaaa")
	b, tokenB := node("bbbb")
	args := []string{"--db", db, "--once", "--token-file", tokenA, "--node", a, "--node", b, "--name", "b"}

	wantRun(t, 1, "1 of 2 nodes", args...)
	wantRun(t, 0, "the token is missing or wrong", "status", "--db", db)
	wantRun(t, 0, "collected", append(args, "--token-file", tokenB)...)
	wantRun(t, 0, `{"node_id":"b","state":"current","records":1,"last_seq":1,"lag":0,`, "status", "--db", db, "--json")
}
