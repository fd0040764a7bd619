package resident

import (
	"math"
	"testing"
)

func TestMemoryLeavesOutMappedFilesAndNeedsEveryField(t *testing.T) {
	got, err := parse("Name:\tslimhub\nVmHWM:\t   50000 kB\nVmRSS:\t   29100 kB\nRssAnon:\t   20000 kB\nRssFile:\t    9000 kB\nRssShmem:\t     100 kB\n")
	if err != nil || math.Abs(got.AnonymousMB-20.5824) > 1e-9 || got.AllMB != 29.7984 || got.PeakMB != 51.2 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parse("Name:\tslimhub\nState:\tZ (zombie)\n"); err == nil {
		t.Error("a dead process passed for one that uses no memory")
	}
}
