// A folder and a stream go through two hubs, while the hubs and the receiver are killed at random.

package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// killAtRandom keeps a receiver running until the sender has ended, and then lets one drain the hubs.
func (r *rig) killAtRandom(sender *hubproc.Process, pauseMax time.Duration, receive func(args ...string) *exec.Cmd) {
	random := rand.New(rand.NewPCG(hubproc.Seed(r.tb), 0))
	receiver, kills := hubproc.Spawn(r.tb, receive()), 0
	for ; !sender.Exited() || kills < 3; kills++ {
		time.Sleep(time.Duration(random.Int64N(int64(pauseMax))))
		if receiver.Exited() {
			r.tb.Fatal("the receiver ended by itself")
		}
		if kills%3 == 1 {
			hub := r.hubs[random.IntN(len(r.hubs))]
			hub.Kill()
			hub.Start()
		} else {
			receiver.Kill()
			receiver = hubproc.Spawn(r.tb, receive())
		}
	}
	r.tb.Logf("%d kills, a third of them of hubs", kills)
	r.wantExit(sender, 0)
	receiver.Kill()
	r.run(receive("--until-drained"), 0)
	r.wantPending(0)
}

func (r *rig) relayFolderUnderKills(rate string, pauseMax time.Duration) {
	r.killAtRandom(r.start("send", "--rate", rate, r.source), pauseMax, func(args ...string) *exec.Cmd {
		return r.command(append(args, "recv", r.target)...)
	})
	r.wantIdentical()
}

func noise(seed uint64, bytes int64) io.Reader {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	return io.LimitReader(rand.NewChaCha8(key), bytes)
}

// relayStreamUnderKills runs `slimrelay recv - >> copy`.
func (r *rig) relayStreamUnderKills(bytes int64, rate string, pauseMax time.Duration) {
	output, err := os.OpenFile(r.target, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(r.tb, err)
	sum, send := sha256.New(), r.command("send", "--rate", rate, "-")
	send.Stdin = io.TeeReader(noise(1, bytes), sum)
	r.killAtRandom(hubproc.Spawn(r.tb, send), pauseMax, func(args ...string) *exec.Cmd {
		cmd := r.command(append(args, "recv", "-")...)
		cmd.Stdout = output
		return cmd
	})
	must(r.tb, output.Close())
	if hashFile(r.tb, r.target) != fmt.Sprintf("%x", sum.Sum(nil)) {
		r.tb.Fatal("the stream differs")
	}
}

func TestAFolderSurvivesKills(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, "--on-full=reject")
	for i := range 200 {
		r.write(fmt.Sprintf("%d/%d", i%7, i), randomBytes(i*i*i%100_000))
	}
	r.relayFolderUnderKills("4MiB", 600*time.Millisecond)
}

func TestAStreamSurvivesKills(t *testing.T) {
	t.Parallel()
	newRig(t, 2, "--on-full=reject").relayStreamUnderKills(8<<20, "4MiB", 600*time.Millisecond)
}
