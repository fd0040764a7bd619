// This file finds the two defaults that depend on the host: the hub's id and its folder.

package settings

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"slimhub/internal/wire"
)

func hostHubID() string {
	name, _ := os.Hostname() // a host with no name gets the last resort below
	return hubIDFor(name)
}

func hubIDFor(hostName string) string {
	const lengthMax = 64
	id := strings.Map(func(r rune) rune {
		if wire.CheckHubID("a"+string(r)) != nil {
			return '-'
		}
		return r
	}, hostName)
	id = id[:min(len(id), lengthMax)]
	if wire.CheckHubID(id) != nil { // empty, or a reserved word such as "hub"
		return strings.TrimSuffix("host-"+id, "-")
	}
	return id
}

func (l *loader) stateDir() (string, error) {
	// systemd lists several folders with colons. XDG says to pass over a relative path.
	if dir, _, _ := strings.Cut(l.variables["STATE_DIRECTORY"], ":"); filepath.IsAbs(dir) {
		return filepath.Clean(dir), nil
	}
	if dir := l.variables["XDG_STATE_HOME"]; filepath.IsAbs(dir) {
		return filepath.Join(dir, "slimhub"), nil
	}
	home, err := l.home()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".local", "state", "slimhub"), nil
}

func (l *loader) home() (string, error) {
	if home := l.variables["HOME"]; filepath.IsAbs(home) {
		return home, nil
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir, nil
	}
	return "", errors.New("this user has no home folder; give an absolute path")
}
