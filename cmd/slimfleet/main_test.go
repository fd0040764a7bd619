package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/internal/creds"
)

func run(t *testing.T, args ...string) {
	t.Helper()
	if err := dispatch(t.Context(), args); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
}

func newFleet(t *testing.T) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "fleet")
	run(t, "init", dir, "--router", "router.example")
	run(t, "add", dir, "edge-1", "--role", "edge")
	return dir
}

// filesIn maps each file's relative path to its mode and text.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, infoErr := entry.Info()
		text, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = fmt.Sprintf("%o %s", info.Mode(), text)
		return errors.Join(infoErr, err)
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func listOf(t *testing.T, dir string) folder.List {
	t.Helper()
	router, err := folder.OpenRouter(dir)
	if err != nil {
		t.Fatal(err)
	}
	list, err := router.ReadList()
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestSecretsAreTheOwnersAloneAndTheRouterGetsOnlyItsOwn(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	modes := map[string]string{}
	for path, file := range filesIn(t, newFleet(t)) {
		modes[path] = file[:3]
	}
	want := map[string]string{"authority.pem": "600", "edge-1.creds": "600", "router/router.creds": "600", "router/members.json": "644"}
	if !reflect.DeepEqual(modes, want) {
		t.Errorf("got %v, want %v", modes, want)
	}
}

func TestWhatIsRefusedChangesNothing(t *testing.T) {
	dir := newFleet(t)
	if err := os.WriteFile(folder.CredsPath(dir, "stray"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	before := filesIn(t, dir)
	for line, want := range map[string]string{
		"init --router other.example":       "not empty",
		"init":                              "needs --router",
		"init --router tcp/a:1":             "always TLS",
		"init --router a:70000":             "not HOST:PORT",
		"init --router 7447":                "not HOST:PORT",
		"init --router a.example.7447":      "not HOST:PORT",
		"init --router 192.0.2.300:7447":    "not HOST:PORT",
		"init --router a..example:7447":     "not HOST:PORT",
		"init --router 0.0.0.0:7447":        "no member can dial",
		"add edge-1 --role edge":            "the name is taken",
		"add new edge-1 --role edge":        "the name is taken",
		"add new new --role edge":           "given twice",
		"add Edge-1 --role edge":            `differs only in case from "edge-1"`,
		"add new NEW --role edge":           `differs only in case from "new"`,
		"add .hidden --role edge":           "begin with a dot",
		"add .. --role edge":                "begin with a dot",
		"add a/b --role edge":               "only the characters",
		"add * --role edge":                 "only the characters",
		"add a#2 --role edge":               "only the characters",
		"add \u212a --role edge":            "only the characters",
		"add sync --role edge":              "reserved",
		"add Status --role edge":            "reserved",
		"add router --role consumer":        "reserved",
		"add stray --role edge":             "is not overwritten",
		"add new":                           "--role must be",
		"add new --role router":             "--role must be",
		"add edge-1 --replace --role admin": "--role must be",
		"add new --replace":                 "nothing to replace",
		"add new --role edge --expires 0":   "not a length of time",
		"add --role edge":                   "takes DIR NAME...",
		"revoke edge-1 edge-9":              `"edge-9": no member`,
		"serve --http example":              "not PORT or HOST:PORT",
		"serve --listen tcp/127.0.0.1:1":    "always TLS",
	} {
		words := strings.Fields(line)
		if err := dispatch(t.Context(), slices.Insert(words, 1, dir)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if !reflect.DeepEqual(filesIn(t, dir), before) {
		t.Error("the folder has changed")
	}
}

func TestAGenerationIsNeverIssuedTwice(t *testing.T) {
	dir := newFleet(t)
	run(t, "revoke", dir, "edge-1")
	if !listOf(t, dir)["edge-1"].Revoked {
		t.Error("it is not revoked")
	}
	run(t, "add", dir, "edge-1", "--replace", "--expires", "90d")
	f, err := creds.Read(folder.CredsPath(dir, "edge-1"), creds.Edge)
	if err != nil {
		t.Fatal(err)
	}
	entry := listOf(t, dir)["edge-1"]
	if entry.Revoked || entry.Generation != 2 || entry.Member() != f.Member {
		t.Errorf("the list has %+v, and the file %+v", entry, f.Member)
	}
	if left := time.Until(entry.Expires).Round(time.Hour); left != 90*24*time.Hour || !f.Certificate.Leaf.NotAfter.Equal(entry.Expires) {
		t.Errorf("the list says %v, and the certificate %v", entry.Expires, f.Certificate.Leaf.NotAfter)
	}
}

func TestCommandsAtOnceLoseNoChange(t *testing.T) {
	dir := newFleet(t)
	var adding sync.WaitGroup
	for i := range 8 {
		adding.Go(func() {
			if err := dispatch(t.Context(), []string{"add", dir, fmt.Sprint("node-", i), "--role", "edge"}); err != nil {
				t.Error(err)
			}
		})
	}
	run(t, "revoke", dir, "edge-1")
	adding.Wait()
	if list := listOf(t, dir); len(list) != 9 || !list["edge-1"].Revoked {
		t.Errorf("the list is %v", list)
	}
}

func TestAListThatIsNotWholeIsRefused(t *testing.T) {
	dir := newFleet(t)
	run(t, "revoke", dir, "edge-1")
	router, err := folder.OpenRouter(dir)
	whole, wholeErr := os.ReadFile(folder.ListPath(dir))
	foreign, foreignErr := os.ReadFile(folder.ListPath(newFleet(t)))
	if err := errors.Join(err, wholeErr, foreignErr); err != nil {
		t.Fatal(err)
	}
	wrong := [][]byte{foreign, bytes.Repeat(whole, 2), bytes.Replace(whole, []byte("revoked"), []byte("revokd"), 1), bytes.Replace(whole, []byte("edge-1"), []byte("*"), 1)}
	for length := range len(whole) - 1 {
		wrong = append(wrong, whole[:length])
	}
	for _, text := range wrong {
		if err := os.WriteFile(router.ListPath, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := router.ReadList(); err == nil || !strings.Contains(err.Error(), router.ListPath) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWhereItListensUnlessTold(t *testing.T) {
	for router, want := range map[string]string{
		"router.example": "tls/[::]:7447", "tls/192.0.2.7:443": "tls/[::]:443", "[2001:db8::1]": "tls/[::]:7447",
		"1.2-a.3com:9": "tls/[::]:9", "0f3a_1": "tls/[::]:7447",
		"127.0.0.1:9": "tls/127.0.0.1:9", "localhost:9": "tls/localhost:9", "[::1]:9": "tls/[::1]:9",
	} {
		routers, err := tlsEndpoints([]string{router})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := listenEndpoints(nil, routers); err != nil || got[0] != want {
			t.Errorf("%s: got %q, %v, want %s", router, got, err, want)
		}
	}
	for given, want := range map[string]string{"9448": "127.0.0.1:9448", ":9448": "127.0.0.1:9448", "0.0.0.0:9448": "0.0.0.0:9448"} {
		if got, err := httpAddress(given); err != nil || got != want {
			t.Errorf("--http %s: got %s, %v, want %s", given, got, err, want)
		}
	}
}
