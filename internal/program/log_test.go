package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A reader is the far end of a log. The tests run on synctest's clock, so their times are exact.
type reader struct {
	bytes.Buffer
	resume chan struct{} // if set, writes wait until it is closed
	delay  time.Duration
	err    error
}

func (r *reader) Write(text []byte) (int, error) {
	if r.resume != nil {
		<-r.resume
	}
	time.Sleep(r.delay)
	if r.err != nil {
		return 0, r.err
	}
	return r.Buffer.Write(text)
}

func TestAWorkingLogHasEachLineWhenWriteReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &reader{}
		log := NewLog(out)
		for n := 1; n <= 100; n++ {
			_, _ = fmt.Fprintln(log, "line")
			if out.String() != strings.Repeat("line\n", n) {
				t.Fatalf("after %d lines the log is %q", n, out)
			}
		}
	})
}

func TestAStalledLogHoldsNothingUpAndAccountsForEveryLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 10000
		out := &reader{resume: make(chan struct{})}
		log, start := NewLog(out), time.Now()
		logger := slog.New(slog.NewJSONHandler(log, nil))
		log.ReportTo(logger)
		for range lines {
			logger.Info("line")
		}
		log.Flush(time.Second)
		if took := time.Since(start); took != waitMax+time.Second {
			t.Errorf("writing and flushing took %v", took)
		}

		close(out.resume)
		log.Flush(time.Second)
		var kept, reported uint64
		for line := range strings.Lines(out.String()) {
			var entry struct {
				Msg   string
				Lines uint64
			}
			if err := json.Unmarshal([]byte(line), &entry); err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			if entry.Msg == "line" {
				kept++
			}
			reported += entry.Lines
		}
		if reported == 0 || reported != log.Lost() || kept+reported != lines {
			t.Errorf("%d lines kept, %d counted as lost, %d reported", kept, log.Lost(), reported)
		}
	})
}

func TestASlowLogCostsOnlyItsShareOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, start := NewLog(&reader{delay: 50 * time.Millisecond}), time.Now()
		var waited time.Duration
		for range 1000 {
			before := time.Now()
			_, _ = fmt.Fprintln(log, "line")
			waited += time.Since(before)
			time.Sleep(60 * time.Millisecond)
		}
		if waited > waitMax+time.Since(start)/waitShare || log.Lost() != 0 {
			t.Errorf("waited %v of %v, and lost %d lines", waited, time.Since(start), log.Lost())
		}
	})
}

func TestFailedWritesAreReportedOnceOneSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &reader{err: syscall.ENOSPC}
		log := NewLog(out)
		if _, err := fmt.Fprint(log, "one\ntwo\n"); err != nil {
			t.Error(err)
		}
		out.err = nil
		_, _ = fmt.Fprintln(log, "three")
		if text := out.String(); !strings.HasPrefix(text, "three\n") || !strings.HasSuffix(text, " lines=2\n") {
			t.Errorf("the log is %q", text)
		}
	})
}
