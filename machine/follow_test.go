//go:build machine

// This file has the power cuts under a follower. Its log and its state are on the disk that is cut, and the back end is not.

package machine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slimhub/client"
)

var followWork = workload{followALog, 200 * time.Millisecond}

// followALog writes lines that it never syncs, and cuts as soon as the back end has them. The node then writes more
// at whatever length the cut has left, and the back end must come to hold exactly what the node does.
func followALog(t *testing.T, dir string, cut func(promise)) {
	const key = "/tmp/follow.key"
	if !exists(key) {
		run(t, "slimrelay", "keygen", key)
	}
	backEnds, err := os.MkdirTemp("", "back-ends-") // it outlasts this test, for the cuts
	must(t, err)
	startAll := func(t *testing.T, dir, backEnd string) {
		serve(t, t.TempDir(), "--on-full=reject", "--ttl=0")
		start(t, "slimrelay", "follow", "--key", key, "--linger=0", "--state", filepath.Join(dir, "state"), filepath.Join(dir, "app.log"))
		start(t, "slimrelay", "recv", "--key", key, backEnd)
	}
	contents := func(paths ...string) (all string) {
		for _, path := range paths {
			text, _ := os.ReadFile(path) // one that is absent has nothing
			all += string(text)
		}
		return all
	}
	writeAndAwait := func(t *testing.T, dir, backEnd, lines string) {
		log, err := os.OpenFile(filepath.Join(dir, "app.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		must(t, err)
		_, err = log.WriteString(lines)
		must(t, errors.Join(err, log.Close()))
		eventually(t, "the lines to arrive", func() bool { return strings.HasSuffix(contents(filepath.Join(backEnd, "app.log")), lines) })
	}

	live := filepath.Join(backEnds, "live")
	startAll(t, dir, live)
	for round := range 3 {
		if round == 2 {
			must(t, os.Rename(filepath.Join(dir, "app.log"), filepath.Join(dir, "app.log.1")))
		}
		writeAndAwait(t, dir, live, strings.Repeat(fmt.Sprintln("a line of round", round), 500))
		backEnd := filepath.Join(backEnds, fmt.Sprint(round))
		cut(func(t *testing.T, dir string) (lost []string) {
			startAll(t, dir, backEnd)
			writeAndAwait(t, dir, backEnd, "after the cut\n")
			got, want := contents(filepath.Join(backEnd, "app.log")), contents(filepath.Join(dir, "app.log.1"), filepath.Join(dir, "app.log"))
			if got != want {
				lost = append(lost, fmt.Sprintf("the back end has %d bytes, and the node %d", len(got), len(want)))
			}
			return lost
		})
		// The copy has a new inode, so the receiver must have nothing left to cut back in it.
		statusWhen(t, "the receiver to confirm", func(s client.HubStatus) bool { return s.PendingChunks == 0 })
		must(t, os.Mkdir(backEnd, 0o755))
		run(t, "sh", "-c", `cp "$0/app.log" "$1" && mkdir "$1/.slimrelay" && cp "$0/.slimrelay/state" "$1/.slimrelay"`, live, backEnd)
	}
}
