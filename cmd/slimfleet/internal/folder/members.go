// Adding, replacing and revoking members.

package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"slimhub/internal/creds"
	"slimhub/internal/creds/authority"
)

// A Request asks for members' files.
type Request struct {
	Names []string
	// Role may be empty with Replace, and each member then keeps its own.
	Role    creds.Role
	Replace bool
	// Expires is zero for files that do not expire.
	Expires time.Time
}

// CredsPath is where the fleet in dir has a member's file.
func CredsPath(dir, name string) string { return filepath.Join(dir, name+".creds") }

// Add issues a file for each name. If any name is refused, it changes nothing.
func Add(dir string, r Request) (added []Entry, err error) {
	err = change(dir, func(root *creds.File, list List) error {
		for i, name := range r.Names {
			if slices.Contains(r.Names[:i], name) {
				return fmt.Errorf("%q is given twice", name)
			}
			entry, err := r.entryFor(dir, list, name)
			if err != nil {
				return fmt.Errorf("%.70q: %w", name, err)
			}
			list[name], added = entry, append(added, entry)
		}
		// The list goes first, so that no crash can let one generation be issued twice.
		if err := writeList(dir, root, list); err != nil {
			return err
		}
		for _, entry := range added {
			f, err := authority.Issue(root, entry.Member(), cmp.Or(entry.Expires, authority.Never))
			if err == nil {
				err = writeCreds(CredsPath(dir, entry.Name), f)
			}
			if err != nil {
				return fmt.Errorf("%w; %s and the names after it are listed and have no new file, so add them again with --replace", err, entry.Name)
			}
		}
		return nil
	})
	return added, err
}

func (r Request) entryFor(dir string, list List, name string) (Entry, error) {
	old, listed := list[name]
	var err error
	switch {
	case listed && !r.Replace:
		err = errors.New("the name is taken; --replace gives it a new file, and makes the old one worthless")
	case !listed && r.Replace:
		err = errors.New("no member has that name, so there is nothing to replace")
	case !listed:
		err = checkNewName(dir, list, name)
	}
	return Entry{Name: name, Role: cmp.Or(r.Role, old.Role), Generation: old.Generation + 1, Expires: r.Expires}, err
}

func checkNewName(dir string, list List, name string) error {
	// Capitals make no other name, since some file systems would give two such nodes one folder.
	lower := strings.ToLower(name)
	if err := creds.CheckName(lower); err != nil {
		return err
	}
	if err := creds.CheckName(name); err != nil { // some letters beyond ASCII have a lower case within it
		return err
	}
	if lower == "router" || lower == "authority" {
		return errors.New(`"router" and "authority" are reserved`)
	}
	for other := range list {
		if strings.EqualFold(other, name) {
			return fmt.Errorf("it differs only in case from %q", other)
		}
	}
	path := CredsPath(dir, name)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s is there already, and is not overwritten", path))
	}
	return nil
}

// Revoke marks members as revoked. If any name is unknown, it changes nothing.
func Revoke(dir string, names []string) error {
	return change(dir, func(root *creds.File, list List) error {
		for _, name := range names {
			entry, listed := list[name]
			if !listed {
				return fmt.Errorf("%.70q: no member has that name", name)
			}
			entry.Revoked = true
			list[name] = entry
		}
		return writeList(dir, root, list)
	})
}

// change calls edit with the folder locked, so that two commands at once cannot lose each other's change.
func change(dir string, edit func(root *creds.File, list List) error) error {
	root, err := creds.Read(filepath.Join(dir, authorityFile), creds.Authority)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a fleet's folder, as slimfleet init makes it: %w", dir, err)
	} else if err != nil {
		return err
	}
	unlock, err := lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	list, err := readList(ListPath(dir), root)
	if err != nil {
		return err
	}
	return edit(root, list)
}
