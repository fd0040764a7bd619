package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func folderOf(t *testing.T, pages map[string]string) string {
	files := fstest.MapFS{}
	for name, text := range pages {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	folder := t.TempDir()
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestDeadLinksAreNamed(t *testing.T) {
	for link, dead := range map[string]bool{
		"[a](docs/a.md)":              false,
		"[`a`](docs/a.md#the---flag)": false,
		"[a](#top)":                   false,
		"[a](https://example.com/x)":  false,
		"`f[T](x)`":                   false,
		"```\nf[T](x)\n```":           false,
		"[`a`](docs/b.md)":            true,
		"[two\nlines](docs/b.md)":     true,
		"[a](docs/a.md#comment)":      true,
		"[a](..)":                     true,
	} {
		folder := folderOf(t, map[string]string{"README.md": "# Top\n" + link, "docs/a.md": "## The `--flag`\n```\n# comment\n```\n"})
		if err := checkFolder(folder, ""); dead != (err != nil && strings.Contains(err.Error(), "README.md: dead link")) {
			t.Errorf("%q gave %v", link, err)
		}
	}
}

func TestAnArchiveLosesOnlyItsLinksIntoTheSource(t *testing.T) {
	checkout := folderOf(t, map[string]string{"main.go": ""})
	archive := folderOf(t, map[string]string{"README.md": "[code](main.go), [me](README.md), [typo](mian.go)"})
	err := checkFolder(archive, checkout)
	text, _ := os.ReadFile(archive + "/README.md")
	if string(text) != "code, [me](README.md), [typo](mian.go)" || err == nil {
		t.Errorf("got %q, %v", text, err)
	}
}
