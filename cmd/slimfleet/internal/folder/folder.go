// Package folder keeps a fleet's folder:
//
//	authority.pem         issues every other file, and never leaves this folder
//	NAME.creds            one for each member, to be copied to its machine
//	router/router.creds   the router's own file
//	router/members.json   who may link to it
//
// A command that changes the folder holds a lock on it, and replaces each file whole.
// This package opens no socket, and keeps no state in memory.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"slimhub/internal/creds"
	"slimhub/internal/creds/authority"
)

const (
	authorityFile = "authority.pem"
	routerDir     = "router"
	routerFile    = "router.creds"
	listFile      = "members.json"

	secretMode = 0o600
	// listMode lets the router read a new list, whoever copied it there.
	listMode = 0o644
)

// Init makes a new fleet in dir, which must be empty or missing.
func Init(dir string, routers []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unlock, err := lock(dir)
	if err != nil {
		return err
	}
	defer unlock()
	if entries, err := os.ReadDir(dir); err != nil {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty, and init overwrites nothing", dir)
	}
	root, err := authority.New(routers...)
	if err != nil {
		return err
	}
	router, err := authority.Issue(root, creds.Member{Name: "router", Generation: 1, Role: creds.Router}, authority.Never)
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, routerDir), 0o755); err != nil {
		return err
	}
	return errors.Join(
		writeCreds(filepath.Join(dir, routerDir, routerFile), router),
		writeList(dir, root, List{}),
		writeCreds(filepath.Join(dir, authorityFile), root),
	)
}

func writeCreds(path string, f *creds.File) error {
	text, err := authority.Encode(f)
	if err != nil {
		return err
	}
	return Replace(path, text, secretMode)
}

func writeList(dir string, root *creds.File, list List) error {
	text, err := list.encode(FleetID(root))
	if err != nil {
		return err
	}
	return Replace(ListPath(dir), text, listMode)
}

// ListPath is where the fleet in dir has its list.
func ListPath(dir string) string { return filepath.Join(dir, routerDir, listFile) }

// A Router is the part of a fleet's folder that goes to the router's machine.
type Router struct {
	Creds               *creds.File
	CredsPath, ListPath string
}

// OpenRouter reads the router's own file. dir is the router's folder, or the fleet's around it.
func OpenRouter(dir string) (*Router, error) {
	if _, err := os.Stat(filepath.Join(dir, routerDir, routerFile)); err == nil {
		dir = filepath.Join(dir, routerDir)
	}
	r := &Router{CredsPath: filepath.Join(dir, routerFile), ListPath: filepath.Join(dir, listFile)}
	var err error
	r.Creds, err = creds.Read(r.CredsPath, creds.Router)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is not a router's folder, as slimfleet init makes it: %w", dir, err)
	}
	return r, err
}

// ReadList reads the list as it is now.
func (r *Router) ReadList() (List, error) { return readList(r.ListPath, r.Creds) }

func readList(path string, ofFleet *creds.File) (List, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	list, err := parseList(text, FleetID(ofFleet))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return list, nil
}
