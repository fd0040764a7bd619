// Package scripts tests the scripts that make runs.
package scripts

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const usableHeader = "#define ZENOH_C \"1.9.0\"\n#define Z_FEATURE_UNSTABLE_API\n"

// serveArchive serves a zip laid out like the makers' standalone release.
func serveArchive(t *testing.T, header string) (url, checksum string) {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, text := range map[string]string{"include/zenoh.h": "", "include/zenoh_configure.h": header, "lib/libzenohc.so": "library"} {
		f, err := w.Create(name)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = f.Write([]byte(text))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/release", http.RedirectHandler("/zip", http.StatusFound))
	mux.HandleFunc("/zip", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive.Bytes()) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/release", fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
}

func libzenohc(verb, prefix string, env ...string) (string, error) {
	cmd := exec.Command("./libzenohc.sh", verb, prefix)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func wantLibrary(t *testing.T, prefix string, env ...string) {
	t.Helper()
	output, err := libzenohc("get", prefix, env...)
	if library, _ := os.ReadFile(prefix + "/lib/libzenohc.so"); err != nil || string(library) != "library" {
		t.Fatalf("%v, and the library is %q:\n%s", err, library, output)
	}
}

func TestTheArchiveIsFetchedOnceAndThenServesAsAnInstalledLibrary(t *testing.T) {
	url, checksum := serveArchive(t, usableHeader)
	prefix := filepath.Join(t.TempDir(), "with space", "zenoh")
	wantLibrary(t, prefix, "ZENOH_SOURCES=archive", "ZENOH_ARCHIVE_URL="+url, "ZENOH_ARCHIVE_SHA256="+checksum)
	wantLibrary(t, prefix, "ZENOH_SOURCES=archive", "ZENOH_ARCHIVE_URL="+url+"-gone")

	tools := t.TempDir()
	if err := os.WriteFile(tools+"/pkg-config", fmt.Appendf(nil, "#!/bin/sh\n[ $1 = --exists ] || echo %q\n", prefix), 0o700); err != nil {
		t.Fatal(err)
	}
	wantLibrary(t, t.TempDir()+"/zenoh", "ZENOH_SOURCES=installed", "PATH="+tools+":"+os.Getenv("PATH"))
}

func TestTheArchiveIsTriedWhenCondaFails(t *testing.T) {
	url, _ := serveArchive(t, usableHeader)
	tools := t.TempDir()
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if err := os.WriteFile(filepath.Join(tools, tool), []byte("#!/bin/sh\nexit 1\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	wantLibrary(t, t.TempDir()+"/zenoh", "ZENOH_SOURCES=conda archive", "ZENOH_ARCHIVE_URL="+url, "PATH="+tools+":"+os.Getenv("PATH"))
}

func TestABadArchiveIsNamedAndLeavesNothing(t *testing.T) {
	good, _ := serveArchive(t, usableHeader)
	old, _ := serveArchive(t, strings.Replace(usableHeader, "1.9.0", "1.2.1", 1))
	stable, _ := serveArchive(t, "#define ZENOH_C \"1.9.0\"\n")
	for want, env := range map[string][]string{
		"404":          {"ZENOH_ARCHIVE_URL=" + good + "-gone"},
		"checksum":     {"ZENOH_ARCHIVE_URL=" + good, "ZENOH_ARCHIVE_SHA256=" + strings.Repeat("0", 64)},
		"1.2.1":        {"ZENOH_ARCHIVE_URL=" + old},
		"UNSTABLE_API": {"ZENOH_ARCHIVE_URL=" + stable},
	} {
		dir := t.TempDir()
		output, err := libzenohc("get", dir+"/zenoh", append(env, "ZENOH_SOURCES=archive")...)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(output, want) || len(left) > 0 {
			t.Errorf("want a failure that says %q; got %v, leaving %v:\n%s", want, err, left, output)
		}
	}
}

func TestTheArchiveIsRefusedWhereItWouldNotRun(t *testing.T) {
	url, _ := serveArchive(t, usableHeader)
	for want, fake := range map[string][2]string{
		"this is armv7l": {"uname", `[ $1 = -m ] && echo armv7l || echo Linux`},
		"musl":           {"getconf", "exit 1"},
	} {
		tools := t.TempDir()
		if err := os.WriteFile(filepath.Join(tools, fake[0]), []byte("#!/bin/sh\n"+fake[1]+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		output, err := libzenohc("get", t.TempDir()+"/zenoh", "ZENOH_SOURCES=archive", "ZENOH_ARCHIVE_URL="+url, "PATH="+tools+":"+os.Getenv("PATH"))
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("want a failure that says %q; got %v:\n%s", want, err, output)
		}
	}
}

func TestAGivenPrefixIsOnlyChecked(t *testing.T) {
	if output, err := libzenohc("check", t.TempDir()); err == nil || !strings.Contains(output, "no zenoh-c headers") {
		t.Errorf("got %v:\n%s", err, output)
	}
}
