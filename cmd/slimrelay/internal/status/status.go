// Package status lets a running relay show how far it is, and what is missing, in a file of its state's folder.
// The file is for people and monitors only: it is not synced, and no relay goes on from it.
//
// The package imports internal/program. A Board's caller guards it.
package status

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"slimhub/internal/program"
)

// FileName is the name of the file in the state's folder.
const FileName = "status.json"

// A Report is what the file holds.
type Report struct {
	// Verb is follow, watch or recv.
	Verb string `json:"verb"`
	// Running is set by the reader, from the lock on the folder.
	Running bool      `json:"running"`
	Changed time.Time `json:"changed"`
	Items   []Item    `json:"items"`
	// Problems are what is missing or lost, and what keeps the relay from going on.
	Problems []string `json:"problems"`
}

// An Item is a log, a stream or a folder.
type Item struct {
	Name string `json:"name"`
	// DoneBytes have been ACKed at a sender, or written at a receiver. WaitingBytes are known, and are not yet.
	DoneBytes    int64 `json:"done_bytes"`
	WaitingBytes int64 `json:"waiting_bytes"`
}

// A Board keeps the file current.
type Board struct {
	Folder string
	Log    *slog.Logger
	shown  []byte
	warned bool
}

// Show writes the report, unless it says the same as the last. A relay goes on without the file if it must.
func (b *Board) Show(report Report) {
	slices.SortFunc(report.Items, func(a, b Item) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(report.Problems)
	report.Items, report.Problems = append([]Item{}, report.Items...), append([]string{}, report.Problems...) // never null
	timeless, _ := json.Marshal(report)                                                                       // it has only strings and numbers
	if bytes.Equal(timeless, b.shown) {
		return
	}
	report.Changed = time.Now().UTC().Truncate(time.Second)
	text, err := json.Marshal(report)
	path := filepath.Join(b.Folder, FileName)
	if err == nil {
		err = os.WriteFile(path+".new", append(text, '\n'), 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err == nil {
		b.shown = timeless
	} else if !b.warned {
		b.Log.Warn("slimrelay status will be out of date", "cause", err)
	}
	b.warned = err != nil
}

// Read returns the report in a state's folder. A relay that is running has a lock on the folder locked.
func Read(folder, locked string) (report Report, err error) {
	text, err := os.ReadFile(filepath.Join(folder, FileName))
	if err != nil {
		return report, err
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return report, fmt.Errorf("%s is damaged, as a power cut may leave it until the relay starts: %w", filepath.Join(folder, FileName), err)
	}
	report.Running = isLocked(locked)
	return report, nil
}

// isLocked asks the kernel's list. To try the lock itself could turn away a relay that is just starting.
func isLocked(folder string) bool {
	var stat syscall.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || syscall.Stat(folder, &stat) != nil {
		return false
	}
	// The device is left out, since the list names another on btrfs and overlayfs.
	return regexp.MustCompile(fmt.Sprintf(`FLOCK +ADVISORY +WRITE +\d+ [0-9a-f:]+:%d `, stat.Ino)).Match(locks)
}

// Print writes the report as a table.
func (r Report) Print(to io.Writer) error {
	state, done := "is not running", "ACKED"
	if r.Running {
		state = "is running"
	}
	if r.Verb == "recv" {
		done = "WRITTEN"
	}
	text := fmt.Sprintf("%s %s; last change %s\nNAME\t%s\tWAITING\n", r.Verb, state, r.Changed.Format(time.RFC3339), done)
	for _, item := range r.Items {
		text += fmt.Sprintf("%s\t%s\t%s\n", printable(item.Name), program.Size(item.DoneBytes), program.Size(item.WaitingBytes))
	}
	for _, problem := range r.Problems {
		text += "problem: " + printable(problem) + "\n"
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, text)
	return errors.Join(err, table.Flush())
}

// printable keeps a name that a node chose from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= 0x7f && r < 0xa0 }) {
		return fmt.Sprintf("%q", text)
	}
	return text
}
