// What the built hub says of its losses and of its room.

package e2e

import (
	"regexp"
	"strconv"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

func TestDiskEveryExpiryIsLoggedByTheStop(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a", append([]string{"--ttl=100ms"}, operatorTinyRing...)...)
	_, files := cliOutbox(t, 300, 100)
	for sent := 100; sent <= 300; sent += 100 {
		cliSend(t, h, files[sent-100:sent]...).want(0)
		h.WaitFor("a burst to expire", func(s wire.Status) bool { return s.ExpiredTotal >= uint64(sent) && s.PendingChunks == 0 })
	}
	expired := h.Status().ExpiredTotal
	h.Stop()
	var logged uint64
	for _, match := range regexp.MustCompile(`reason=expired chunks=(\d+)`).FindAllStringSubmatch(h.Log(), -1) {
		chunks, _ := strconv.ParseUint(match[1], 10, 64) // it matched digits
		logged += chunks
	}
	if logged != expired {
		t.Errorf("%d of %d are logged:\n%s", logged, expired, h.Log())
	}
}

// The figure is the example in the sizing rule of docs/guides/operations.md.
func TestDiskTheLargestChunksFillASmallRingAsTheSizingRuleSays(t *testing.T) {
	t.Parallel()
	h := hubproc.Start(t, "hub-a")
	_, files := cliOutbox(t, 25, 1<<20)
	cliSend(t, h, files...).want(0)
	if s := h.Status(); s.UsagePct != 78 || s.PendingChunks != 25 {
		t.Errorf("%d chunks fill %d%%", s.PendingChunks, s.UsagePct)
	}
}
