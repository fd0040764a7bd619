// The verb status, which shows what another slimrelay has written in its state's folder.

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"slimhub/cmd/slimrelay/internal/status"
	"slimhub/cmd/slimrelay/internal/store"
)

// showStatus takes a receiver's folder, a watched folder or a state's folder. With none it takes the follower's state.
func (c *command) showStatus() error {
	// Each place is the folder that has the report, and the one that its relay locks.
	var places [][2]string
	absolute, err := filepath.Abs(c.path)
	if err != nil {
		return err
	}
	place := "follow"
	if c.path != "" {
		places, place = [][2]string{{filepath.Join(c.path, store.Name), c.path}, {c.path, c.path}}, watchPlace(absolute)
	}
	if folder, err := c.stateFolder(place); err == nil { // with no home there is no default to look in
		places = append(places, [2]string{folder, folder})
	}
	for _, place := range places {
		report, err := status.Read(place[0], place[1])
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil && c.json {
			err = json.NewEncoder(os.Stdout).Encode(report)
		} else if err == nil {
			err = report.Print(os.Stdout)
		}
		if err == nil && len(report.Problems) > 0 {
			err = errors.New("something is missing or held up: see above")
		}
		return err
	}
	return fmt.Errorf("no relay has left a status for %q: name a receiver's folder, a watched folder or a --state", c.path)
}
