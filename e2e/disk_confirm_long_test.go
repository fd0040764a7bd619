//go:build long

// A mass of confirmations beside another sender: make confirm-test.

package e2e

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/simhub"
	"slimhub/internal/zen"
)

// diskFillRing stores the chunks that the probe would name 0 to count-1, without the network.
func diskFillRing(t *testing.T, dir string, count int) {
	r := simhub.InDir(t, dir)
	r.Options.CapacityBytes, r.Options.SegmentBytes, r.Options.MaxChunkBytes = 2<<30, 0, 1<<20
	r.Open()
	for numbers := range slices.Chunk(simhub.Range(0, count-1), 4096) {
		for _, n := range numbers {
			id, _ := hex.DecodeString(probeID(n)) // it is hex
			r.Put(hub.ID(id), []byte("chunk"), new(simhub.Receipts))
		}
		r.Must(r.Commit())
	}
	r.Stop()
}

func TestDiskAMassOfConfirmationsDelaysNoACK(t *testing.T) {
	const chunks = 6 * 65536
	h := hubproc.New(t, "hub-a", "--capacity=2GiB", "--ack-slots=1048576")
	diskFillRing(t, h.Dir, chunks)
	h.Start()
	consumer, sender := newProbe(t, h.Endpoint), newProbe(t, h.Endpoint)
	var puts []string
	for numbers := range slices.Chunk(rand.New(rand.NewPCG(hubproc.Seed(t), 0)).Perm(chunks), 65536) {
		puts = append(puts, probeRawIDs(numbers...))
	}
	start, sent := time.Now(), make(chan struct{})
	go func() {
		defer close(sent)
		for _, ids := range puts {
			if err := consumer.Put([]byte("slim/hub-a/consumed"), []byte(ids), nil, zen.QoS{Block: true}); err != nil {
				t.Error(err)
			}
		}
	}()
	var took []time.Duration
	for n := chunks; sender.status("hub-a")["confirmed_total"] != float64(chunks) && time.Since(start) < hubproc.Patience; n++ {
		before := time.Now()
		sender.store("hub-a", n, "another sender's")
		took = append(took, time.Since(before))
	}
	<-sent
	slices.Sort(took)
	t.Logf("all were applied in %v; %d ACKs meanwhile took %v in the median and %v at most", time.Since(start), len(took), took[len(took)/2], slices.Max(took))
	if s := h.Status(); slices.Max(took) > 250*time.Millisecond || s.ConfirmedTotal != chunks || s.RefusedConfirmTotal > 0 {
		t.Errorf("an ACK took over 250 ms, or %d of %d were confirmed", s.ConfirmedTotal, chunks)
	}
}
