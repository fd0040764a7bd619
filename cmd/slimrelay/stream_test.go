// Streams: their order, late and lost pieces, and restarts of either end.

package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/testing/hubproc"
)

// startSender returns a sender of standard input, and that input.
func (r *rig) startSender(args ...string) (*hubproc.Process, io.WriteCloser) {
	output, input, err := os.Pipe()
	must(r.tb, err)
	cmd := r.command(append(args, "send", "-")...)
	cmd.Stdin = output
	sender := hubproc.Spawn(r.tb, cmd)
	must(r.tb, output.Close())
	r.tb.Cleanup(func() { _ = input.Close() })
	return sender, input
}

func TestQuietEqualLinesFromTwoNodesReachAFileEach(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	receiver := r.start("recv", r.target)
	for _, name := range []string{"north.log", "south.log"} {
		sender, input := r.startSender("--name", name)
		for count := 1; count <= 3; count++ {
			_, err := io.WriteString(input, "same\n")
			must(t, err)
			r.awaitFile(name, strings.Repeat("same\n", count)) // the pipe is still open
		}
		sender.Stop()
	}
	r.awaitConfirmed(r.hubs[0])
	r.awaitConfirmed(r.hubs[1])
	receiver.Stop()
}

func TestStandardOutputGetsOneStreamInOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	first, second := lines("stream", 1, "a", "b", "c"), lines("stream", 2, "d", "e")
	r.putPieces(0, second[1], second[0])
	r.putPieces(1, first[2], first[0], first[1], first[0], second[1])
	large := string(randomBytes(3 << 20))
	r.sendStream(large)
	r.sendStream("not ours", "--name=other")

	var output bytes.Buffer
	cmd := r.command("recv", "-", "--until-drained")
	cmd.Stdout = &output
	r.run(cmd, 0, `it is part of stream \"other\"`)
	if output.String() != "abcde"+large {
		t.Fatalf("got %d bytes, %.10q", output.Len(), output.String())
	}
	r.wantPending(1)
}

func TestAGapThatNoHubCanFillIsReportedLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	pieces := lines("log", 1, "one\n", "two\n", "three\n")
	r.putPieces(0, pieces[0], pieces[2])
	r.drain(1, "4 bytes from byte 4 are lost")
	r.wantFile("log", "one\nthree\n")

	r.putPieces(1, pieces[1])
	r.drain(1, "came after they were reported lost")
	r.wantFile("log", "one\nthree\n")
	aside, err := filepath.Glob(filepath.Join(r.target, store.Name, "aside", "log-*-4"))
	if err != nil || len(aside) != 1 {
		t.Fatalf("set aside: %q, %v", aside, err)
	}
	r.drain(0)
}

func TestAStreamLargerThanAnEvictingRing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, "--capacity=8MiB", "--max-chunk=64KiB")
	text := string(randomBytes(10 << 20))
	r.sendStream(text)
	output := r.drain(1)
	lost := len(text) - len(r.read("stream"))
	r.wantFile("stream", text[lost:])
	if !strings.Contains(output, fmt.Sprintf(" %d bytes from byte 0 are lost", lost)) {
		t.Fatalf("the loss of %d bytes was not reported", lost)
	}
}

func TestAGapIsOnlyLate(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"a hub is away", "no hub has ACKed it"} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2)
			pieces := lines("log", 1, "one\n", "two\n", "three\n")
			if cause == "a hub is away" {
				r.putPieces(1, pieces[1])
				r.hubs[1].Kill()
			} else {
				pieces[2].AckedBelow = 1
			}
			r.putPieces(0, pieces[0], pieces[2])
			r.drain(1, "1 chunks have not come")
			r.wantFile("log", "one\n")

			if cause == "a hub is away" {
				r.hubs[1].Start()
			} else {
				r.putPieces(1, pieces[1])
			}
			r.drain(0)
			r.wantFile("log", "one\ntwo\nthree\n")
		})
	}
}

func TestALateGapIsGivenUpInTime(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	r.hubs[1].Kill()
	pieces := lines("log", 1, "one\n", "two\n", "three\n")
	r.putPieces(0, pieces[0], pieces[2])
	receiver := r.start("recv", "--give-up-after=500ms", r.target)
	r.awaitFile("log", "one\nthree\n")
	r.sendStream("four\n", "--name=log")
	r.awaitFile("log", "one\nthree\nfour\n")
	r.awaitConfirmed(r.hubs[0])
	receiver.Kill()
	r.drain(1, "4 bytes from byte 4 are lost") // the kill has not silenced it
}

func TestAKilledSenderIsReportedAndItsSuccessorFollows(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	receiver := r.start("recv", r.target)
	sender, input := r.startSender()
	_, err := io.WriteString(input, "before\n")
	must(t, err)
	r.awaitFile("stream", "before\n")
	sender.Kill()
	r.sendStream("after\n")
	r.awaitFile("stream", "before\nafter\n")
	receiver.Signal(syscall.SIGTERM)
	r.wantExit(receiver, 1, "its sender was killed")
}

func TestOnlyWhatWasNotCommittedIsCutFromAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	pieces, path := lines("log", 1, "one\n", "two\n", "three\n", "four\n"), filepath.Join(r.target, "log")
	add := func(text string) { must(t, os.WriteFile(path, []byte(r.read("log")+text), 0o644)) }
	must(t, os.MkdirAll(r.target, 0o755))
	add("theirs\n")

	r.putPieces(0, pieces[0])
	receiver := r.start("recv", r.target)
	r.awaitConfirmed(r.hubs[0])
	receiver.Kill()
	add("tw") // as if it had been killed in the middle of the next piece
	r.putPieces(0, pieces[1])
	r.drain(1, "has no end after 8 bytes")
	r.wantFile("log", "theirs\none\ntwo\n")

	add("theirs\n")
	r.putPieces(0, pieces[2])
	receiver = r.start("recv", "--until-end", r.target)
	r.awaitFile("log", "theirs\none\ntwo\ntheirs\nthree\n")
	must(t, os.Rename(path, path+".1"))
	r.putPieces(0, pieces[3])
	r.wantExit(receiver, 0)
	r.wantFile("log", "four\n")
}

func TestAClosedPipeConfirmsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.sendStream("kept")
	output, input, err := os.Pipe()
	must(t, err)
	must(t, output.Close())
	cmd := r.command("recv", "-", "--until-drained")
	cmd.Stdout = input
	if hubproc.Spawn(t, cmd).Wait() == 0 {
		t.Fatal("it exited with 0")
	}
	must(t, input.Close())
	r.wantPending(1)
	r.run(r.command("recv", "-", "--until-end"), 0, "kept")
}

func TestADrainEndsThoughOneStreamIsHeld(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	must(t, os.MkdirAll(filepath.Join(r.target, "held"), 0o755))
	r.putPieces(0, append(lines("held", 1, "waits\n"), lines("free", 1, "flows\n")...)...)
	r.drain(1, `stream "held" cannot be written`)
	r.wantFile("free", "flows\n")
	must(t, os.Remove(filepath.Join(r.target, "held")))
	r.drain(0)
	r.wantFile("held", "waits\n")
}

func TestWithAHubAwayAKilledSendersSuccessorFollowsAndNothingIsFetchedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	var others []client.Chunk
	for range 50 {
		others = append(others, client.Chunk{ID: client.ID(randomBytes(16)), Payload: randomBytes(100)})
	}
	r.put(r.hubs[0], others...)
	r.start("recv", "--hub=hub-0,away", r.target)
	for _, name := range []string{"first", "second"} { // once the second has come, it has changed to pulls and is past the others
		r.putPieces(0, lines(name, 1, "text\n")...)
		r.awaitFile(name, "text\n")
	}
	before := r.hubs[0].Status().DeliveredTotal

	r.putPieces(0, lines("log", 1, "before\n", "never sent\n")[0])
	r.awaitFile("log", "before\n")
	r.putPieces(0, lines("log", 2, "after\n")...)
	r.awaitFile("log", "before\nafter\n")
	if fetched := r.hubs[0].Status().DeliveredTotal - before; fetched != 2 {
		t.Errorf("%d chunks were fetched, want 2", fetched)
	}
}
