// Two hubs started from one disk image share a hub id and a ring id, and hold different chunks.

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
)

const copiesWarning = "two running hubs share an identity"

func TestTwoHubsFromOneDiskImageAreBothDrainedWithAWarning(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"directly", "behind one router"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			flags := lapRing
			var router *hubproc.Hub
			if way != "directly" {
				router = hubproc.Start(t, "router", append(lapRing, "--mode=router")...)
				flags = append(lapRing, "--connect", router.Endpoint)
			}
			original, copied := hubproc.Start(t, "a", flags...), hubproc.New(t, "a", flags...)
			original.Stop()
			if output, err := exec.Command("cp", "-a", original.Dir, filepath.Dir(copied.Dir)).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			original.Start()
			copied.Start()

			for _, options := range []client.ConsumerOptions{{}, {Shared: true}, {ByPull: true, BatchChunks: 16}} {
				l, log := newLedger(t, 100, 0, original.Endpoint), &clientLog{}
				l.Seed += original.Status().StoredTotal // new ids, even if the seed is given
				l.options.Hubs = []string{"a"}
				l.store(l.newSender(client.SenderOptions{}), 0, 50)
				l.options.Connect = []string{copied.Endpoint}
				l.store(l.newSender(client.SenderOptions{}), 50, 120)

				l.options.Connect = hubproc.Endpoints(original, copied)
				if router != nil {
					l.options.Connect = []string{router.Endpoint}
				}
				hubproc.Eventually(t, "both copies in one status", func() bool {
					hubs, _ := client.Status(t.Context(), l.options)
					return len(hubs) == 2
				})
				l.options.Log = log.logger()
				l.drain(options)
				l.wantHandledOnce(0, 120)
				if left := original.Status().PendingChunks + copied.Status().PendingChunks; left != 0 || !log.has(copiesWarning) {
					t.Errorf("with %+v, %d chunks are still pending, and the log says:\n%s", options, left, log)
				}
			}
		})
	}
}

func TestARestartOrASecondEndpointIsNotTakenForACopy(t *testing.T) {
	t.Parallel()
	second := "tcp/" + hubproc.FreeAddress(t)
	hub := hubproc.Start(t, "a", append(lapRing, "--listen", second)...)
	l, log := newLedger(t, 100, 0, hub.Endpoint, second), &clientLog{}
	l.options.Log = log.logger()
	sender := l.newSender(client.SenderOptions{})
	l.store(sender, 0, 10)

	restarted, drained := make(chan struct{}), make(chan error, 1)
	go func() {
		drained <- client.Consume(l.context(), client.ConsumerOptions{Options: l.options, UntilDrained: true}, func(batch []client.Chunk) error {
			err := l.handle(batch)
			<-restarted
			return err
		})
	}()
	hubproc.Eventually(t, "a first chunk", func() bool { _, handled := l.counts(); return handled > 0 })
	hub.Kill()
	hub.Start()
	l.store(sender, 10, 20)
	close(restarted)
	l.check(<-drained)
	l.check(sender.Close())
	l.wantHandledOnce(0, 20)
	if log.has(copiesWarning) {
		t.Errorf("the log:\n%s", log)
	}
}
