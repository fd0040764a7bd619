// Links checks that the relative links of the Markdown files in a folder lead to a file, and to
// a heading in it if they name one. It imports nothing of slimhub, and has one goroutine.
//
//	links FOLDER            check
//	links FOLDER CHECKOUT   for an archive's manual: first turn links to files that only CHECKOUT has into plain text
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// Code comes first, so that what only looks like a link is passed over with it.
	codeOrLink  = regexp.MustCompile("(?s:```.*?```)|`[^`\n]*`|!?\\[([^\\]]*)\\]\\(([^)\\s]+)\\)")
	codeOrTitle = regexp.MustCompile("(?s:```.*?```)|(?m:^#+ +(.*)$)")
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func main() {
	var err error
	switch args := os.Args[1:]; len(args) {
	case 1:
		err = checkFolder(args[0], "")
	case 2:
		err = checkFolder(args[0], args[1])
	default:
		err = errors.New("usage: links FOLDER [CHECKOUT]")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func checkFolder(folder, checkout string) error {
	var dead []error
	err := fs.WalkDir(os.DirFS(folder), ".", func(page string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && page != "." && (strings.HasPrefix(entry.Name(), ".") || page == "dist" || page == "licenses"):
			return fs.SkipDir
		case filepath.Ext(page) == ".md":
			dead = append(dead, checkPage(folder, page, checkout))
		}
		return nil
	})
	return errors.Join(append(dead, err)...)
}

func checkPage(folder, page, checkout string) error {
	text, err := os.ReadFile(filepath.Join(folder, page))
	if err != nil {
		return err
	}
	var dead []error
	mended := codeOrLink.ReplaceAllStringFunc(string(text), func(match string) string {
		parts := codeOrLink.FindStringSubmatch(match)
		label, target := parts[1], parts[2]
		if target == "" || strings.Contains(target, ":") || leadsSomewhere(folder, page, target) {
			return match
		}
		if checkout != "" && leadsSomewhere(checkout, page, target) {
			return label
		}
		dead = append(dead, fmt.Errorf("%s: dead link to %s", filepath.Join(folder, page), target))
		return match
	})
	if mended != string(text) {
		dead = append(dead, os.WriteFile(filepath.Join(folder, page), []byte(mended), 0o644))
	}
	return errors.Join(dead...)
}

func leadsSomewhere(folder, page, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	if file == "" {
		file = filepath.Base(page)
	}
	file = filepath.Join(filepath.Dir(page), file)
	if _, err := os.Stat(filepath.Join(folder, file)); err != nil || !filepath.IsLocal(file) {
		return false
	}
	if anchor == "" {
		return true
	}
	text, _ := os.ReadFile(filepath.Join(folder, file)) // a folder has no headings
	for _, title := range codeOrTitle.FindAllStringSubmatch(string(text), -1) {
		if anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") {
			return true
		}
	}
	return false
}
