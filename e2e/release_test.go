//go:build cgo

// Mixed versions: the programs of each release beside today's. testdata/release-access holds the first
// release's access files, and must not change. The second release's give these roles the same rights.

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// eachRelease runs test for every release, side by side.
func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	for _, release := range hubproc.Releases {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

func releasedCommand(t *testing.T, release string, args ...string) *hubproc.Process {
	return hubproc.Spawn(t, exec.Command(hubproc.ReleaseOf(t, release, "slimhub"), args...))
}

// releasedSend starts the released sender on the chunks from first up to end.
func releasedSend(l *ledger, release string, first, end int, flags ...string) *hubproc.Process {
	dir, args := l.t.TempDir(), append([]string{"send"}, flags...)
	for n := first; n < end; n++ {
		file := filepath.Join(dir, wire.FormatID(l.ID(n)))
		l.check(os.WriteFile(file, l.Payload(n), 0o600))
		args = append(args, file)
	}
	return releasedCommand(l.t, release, args...)
}

func TestReleasedAndNewProgramsWorkTogetherUnderTheReleasedAccessFiles(t *testing.T) {
	eachRelease(t, wantReleasedAndNewProgramsToWorkTogether)
}

func wantReleasedAndNewProgramsToWorkTogether(t *testing.T, release string) {
	for _, name := range []string{"new hub/mtls", "new hub/passwords", "released hub/mtls", "released hub/passwords"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			version, scheme, _ := strings.Cut(name, "/")
			hub, etc := releasedRulesHub(t, scheme)
			if version == "released hub" {
				hub.Program = hubproc.ReleaseOf(t, release, "slimhub")
			}
			hub.Start()
			flagsOf := func(role string) []string {
				return []string{"--connect", hub.Endpoint, "--zenoh-config", etc + "/" + role + ".json5"}
			}
			l, log := newLedger(t, 1, 4000, hub.Endpoint), &clientLog{}
			l.options.Log = log.logger()
			// Both senders at once, so that the released one hears the receipts of the new one.
			sendBoth := func(first int) {
				l.options.ZenohConfigFile = etc + "/sender.json5"
				sender := l.newSender(client.SenderOptions{})
				released := releasedSend(l, release, first, first+50, flagsOf("sender")...)
				l.store(sender, first+50, first+200)
				if released.Wait() != 0 {
					t.Fatalf("the released sender:\n%s", released.Log())
				}
				l.options.ZenohConfigFile = etc + "/consumer.json5"
			}

			sendBoth(0)
			l.drain(client.ConsumerOptions{})
			sendBoth(200)
			l.drain(client.ConsumerOptions{Shared: true})
			l.wantHandledOnce(0, 400)
			tooOld := version == "released hub" && release == hubproc.FirstRelease
			if log.has("too old to share") != tooOld || log.has("singly") {
				t.Errorf("the client's log:\n%s", log)
			}

			sendBoth(400)
			out := t.TempDir()
			if p := releasedCommand(t, release, append([]string{"recv", "--until-drained", out}, flagsOf("consumer")...)...); p.Wait() != 0 {
				t.Fatalf("the released consumer:\n%s", p.Log())
			}
			if files, err := os.ReadDir(out); len(files) != 200 {
				t.Errorf("the released consumer wrote %d files of 200: %v", len(files), err)
			}
			for n := 400; n < 600; n++ {
				if got, err := os.ReadFile(filepath.Join(out, wire.FormatID(l.ID(n)))); !bytes.Equal(got, l.Payload(n)) {
					t.Fatalf("the released consumer wrote %d other bytes for chunk %d: %v", len(got), n, err)
				}
			}
			if p := releasedCommand(t, release, append([]string{"status"}, flagsOf("sender")...)...); p.Wait() != 0 {
				t.Errorf("the released status:\n%s", p.Log())
			}
		})
	}
}

// The receipt is as like the awaited ACK as can be: its token has the digits of that id, and it says OK.
func TestNoReceiptPassesForAnACKWithAReleasedSender(t *testing.T) {
	t.Parallel()
	hub := hubproc.Start(t, "a")
	l := newLedger(t, 10, 0, hub.Endpoint)
	l.store(l.newSender(client.SenderOptions{}), 0, 1)
	hub.Stop()
	hub.Flags = append(hub.Flags, "--drain") // it ACKs chunk 0 again, and takes no other
	hub.Start()

	session, err := zen.Open(zen.Options{Mode: "client", Connect: []string{hub.Endpoint}})
	l.check(err)
	defer func() { l.check(session.Close()) }()
	token := wire.Token([]byte("r" + wire.FormatID(l.ID(1))))
	var receipts atomic.Int64
	_, err = session.Subscribe(string(wire.AppendReceiptKey(nil, token)), func(sample zen.Sample) {
		if bytes.Equal(sample.Payload, wire.AppendOutcome(nil, l.ID(0), wire.OutcomeOK)) {
			receipts.Add(1)
		}
	})
	l.check(err)

	released := releasedSend(l, hubproc.FirstRelease, 1, 2, "--connect", hub.Endpoint, "--timeout=2s")
	hubproc.Eventually(t, "a receipt, and the released sender to give up", func() bool {
		l.check(session.Put(wire.AppendBatchKey(nil, "a", token), wire.AppendBatchChunk(nil, l.ID(0), l.Payload(0)), nil, zen.QoS{Block: true}))
		return released.Exited() && receipts.Load() > 0
	})
	if released.Wait() == 0 {
		t.Errorf("after %d receipts, the released sender ended with %d:\n%s", receipts.Load(), released.Wait(), released.Log())
	}
}

func TestOneSenderFollowsAnUpgradeAndADowngradeOfItsHub(t *testing.T) {
	t.Parallel()
	hub := hubproc.New(t, "a")
	l := newLedger(t, 1, 4000, hub.Endpoint)
	sender := l.newSender(client.SenderOptions{})
	l.startConsumerWith(client.ConsumerOptions{Shared: true}, l.handle)
	first, second, today := hubproc.Release(t, "slimhub"), hubproc.ReleaseOf(t, hubproc.SecondRelease, "slimhub"), hubproc.Program(t)
	programs := []string{first, today, first, second, today, second}
	for round, program := range programs {
		hub.Program, hub.Dir = program, filepath.Join(t.TempDir(), "data")
		hub.Start()
		l.store(sender, 100*round, 100*round+100)
		hub.WaitFor("an empty ring", nothingPending)
		hub.Stop()
	}
	l.wantHandledOnce(0, 100*len(programs))
}
