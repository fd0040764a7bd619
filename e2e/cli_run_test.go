// Running the built program's verbs as a shell would, for the cli, operator and diskfull tests.

package e2e

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

type cliResult struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func cliRun(t *testing.T, args ...string) cliResult {
	t.Helper()
	return cliRunCommand(t, exec.Command(hubproc.Program(t), args...))
}

func cliRunCommand(t *testing.T, cmd *exec.Cmd) cliResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	status := hubproc.Spawn(t, cmd).Wait()
	return cliResult{t, status, stdout.String(), stderr.String()}
}

// want fails the test unless the verb ended with status, and said each phrase on standard error.
func (r cliResult) want(status int, phrases ...string) cliResult {
	r.t.Helper()
	if r.status != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(r.stderr, p) }) {
		r.t.Fatalf("want status %d and %q, got status %d and:\n%s%s", status, phrases, r.status, r.stdout, r.stderr)
	}
	return r
}

func cliWrite(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// cliOutbox makes a folder of chunks, each named by its id.
func cliOutbox(t *testing.T, count, bytesEach int) (dir string, paths []string) {
	t.Helper()
	dir = t.TempDir()
	chunks := hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: bytesEach}
	for n := range count {
		paths = append(paths, cliWrite(t, filepath.Join(dir, wire.FormatID(chunks.ID(n))), chunks.Payload(n)))
	}
	return dir, paths
}

func cliSend(t *testing.T, h *hubproc.Hub, args ...string) cliResult {
	t.Helper()
	return cliRun(t, append([]string{"send", "--connect", h.Endpoint}, args...)...)
}

// cliDrain empties the hub with recv, and returns the folder that it filled.
func cliDrain(t *testing.T, h *hubproc.Hub, flags ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new", "inbox")
	cliRun(t, append([]string{"recv", "--connect", h.Endpoint, "--until-drained", dir}, flags...)...).want(0)
	return dir
}

// cliFiles maps the relative path of each file under dir to its bytes.
func cliFiles(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func cliWantFiles(t *testing.T, dir string, want map[string][]byte) {
	t.Helper()
	if got := cliFiles(t, dir); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("%s holds %d files that differ from the %d wanted", dir, len(got), len(want))
	}
}
