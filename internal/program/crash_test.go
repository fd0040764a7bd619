//go:build cgo && linux

package program

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// systemd restarts a service that such a signal ends, whatever exit statuses its unit exempts.
func TestEveryCrashEndsInASignalAndLeavesNoCore(t *testing.T) {
	crash := filepath.Join(t.TempDir(), "crash")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", crash, "./testdata/crash").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	wantCrash := func(t *testing.T, how string, stderr *os.File) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "sh", "-c", `ulimit -c "$(ulimit -H -c)" && exec "$@"`, "sh", crash, how)
		cmd.Dir, cmd.Stderr = t.TempDir(), stderr
		err := cmd.Run()
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signal() != syscall.SIGABRT && status.Signal() != syscall.SIGSEGV || status.CoreDump() {
			t.Errorf("it ended with: %v", err)
		}
	}
	for how, printed := range map[string]string{
		"panic": "on purpose", "panic in a goroutine": "on purpose", "fatal error": "unlock of unlocked", "nil pointer": "nil pointer",
		"SIGSEGV in C": "SIGSEGV", "SIGSEGV in a C thread": "", "abort in a C thread": "",
	} {
		t.Run(how, func(t *testing.T) {
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = log.Close() }()
			wantCrash(t, how, log)
			if text, _ := os.ReadFile(log.Name()); !strings.Contains(string(text), printed) {
				t.Errorf("it printed %.300s", text)
			}
		})
	}
	t.Run("with a full pipe behind the log", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = reader.Close(), writer.Close() }()
		room, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
		if err == nil {
			_, err = writer.Write(make([]byte, room))
		}
		if err != nil {
			t.Fatal(err)
		}
		wantCrash(t, "panic", writer)
	})
}
