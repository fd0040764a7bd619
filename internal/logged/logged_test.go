package logged

import (
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestAFloodIsCountedWholeAndLoggedOnce(t *testing.T) {
	var log strings.Builder
	c := NewCounter(slog.New(slog.NewTextHandler(&log, nil)), slog.LevelWarn, time.Hour, "dropped")
	for i := range 1000 {
		c.Add(2, "turn", i)
	}
	if c.Total() != 2000 || strings.Count(log.String(), "\n") != 1 || !strings.HasSuffix(log.String(), "level=WARN msg=dropped turn=0 since_start=2\n") {
		t.Errorf("total %d, log:\n%s", c.Total(), &log)
	}
}
