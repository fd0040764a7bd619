// The file in which the records outlast the router.

package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
)

// load sets a damaged file aside, since the fleet's chunks must not wait for its history.
func (w *Watch) load() error {
	path := w.options.StateFile
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(filepath.Dir(path), 0o700)
	} else if err != nil {
		return err
	}
	var records map[string]Record
	if err := json.Unmarshal(text, &records); err != nil {
		w.options.Log.Error("the nodes' history is damaged, and begins again", "kept_as", path+".damaged", "cause", err)
		return os.Rename(path, path+".damaged")
	}
	for name, record := range records {
		w.nodes[name] = &node{Record: record}
	}
	return nil
}

func (w *Watch) save() error {
	w.mu.Lock()
	records := make(map[string]Record, len(w.nodes))
	for name, n := range w.nodes {
		records[name] = n.clone()
	}
	w.mu.Unlock()
	text, err := json.Marshal(records)
	if err == nil {
		err = folder.Replace(w.options.StateFile, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the nodes' history (--state): %w", err)
	}
	return nil
}

// keepSaving only logs a failure, since a full disk is no reason to stop routing.
func (w *Watch) keepSaving(ctx context.Context) {
	for saves := time.Tick(saveInterval); ; {
		if err := w.save(); err != nil {
			w.options.Log.Error("a restart would forget when nodes were last seen", "cause", err)
		}
		select {
		case <-saves:
		case <-ctx.Done():
			return
		}
	}
}
