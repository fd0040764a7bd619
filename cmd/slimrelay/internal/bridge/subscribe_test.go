package bridge

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/cmd/slimrelay/internal/testing/pieces"
	"slimhub/internal/zen"
)

func TestAPublisherThatMustWaitIsCountedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log pieces.Report
		q := newQueue(slog.New(slog.NewTextHandler(&log, nil)), 3000)
		sample := zen.Sample{Key: []byte("a"), Payload: make([]byte, 1000)}
		q.add(sample)
		q.add(sample)
		log.Want(t)

		time.AfterFunc(time.Second, func() { q.room.Release(q.weight(1000)) })
		q.add(sample)
		if len(q.items) != 3 || q.dropped != 0 {
			t.Fatalf("%d samples are queued, and %d were dropped", len(q.items), q.dropped)
		}
		log.Want(t, "publishers had to wait", "waits_total=1")

		began := time.Now()
		q.add(sample)
		q.add(sample)
		if waited := time.Since(began); waited != roomPatience || q.dropped != 2 || q.waits.Load() != 2 {
			t.Errorf("with no room: %d waits took %v, and %d samples were dropped", q.waits.Load(), waited, q.dropped)
		}
	})
}
