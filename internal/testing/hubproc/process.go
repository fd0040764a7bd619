// A child process whose output is kept and that ends with its test.

package hubproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/child"
	"slimhub/internal/testing/resident"
)

// logTailBytes is how much of a process's output a failed test prints.
const logTailBytes = 2000

// Process is a program that a test has started.
type Process struct {
	tb      testing.TB
	cmd     *child.Process
	logFile string
}

// Spawn starts cmd, and kills it when the test ends. Output that cmd does not
// send elsewhere goes to [Process.Log]. Unless cmd has its own environment it
// gets [Environ].
func Spawn(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{tb: tb, logFile: filepath.Join(tb.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = log.Close() }() // the child has its own descriptor
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	if cmd.Env == nil {
		cmd.Env = Environ()
	}
	p.cmd, err = child.Start(cmd)
	if err != nil {
		tb.Fatalf("starting %s: %v", cmd, err)
	}
	tb.Cleanup(func() {
		p.Kill()
		output := p.Log()
		if _, report, found := strings.Cut(output, "WARNING: DATA RACE"); found {
			tb.Errorf("%s had a data race:%s", cmd, report)
		}
		if tb.Failed() {
			tb.Logf("%.300s printed:\n%s", cmd, output[max(0, len(output)-logTailBytes):])
		}
	})
	return p
}

// Environ is this process's environment without the variables that would change
// a hub's settings.
func Environ() []string { return child.Environ() }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what the process has printed so far.
func (p *Process) Log() string {
	p.tb.Helper()
	output, err := os.ReadFile(p.logFile)
	if err != nil {
		p.tb.Error(err)
	}
	return string(output)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool { return p.cmd.Exited() }

// Signal sends a signal to a process that must still be running. With SIGSTOP it returns only once
// the process stands still: on a busy machine its threads can go on working for a while.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.tb.Fatalf("sending %v to %s: %v", signal, p.cmd, err)
	}
	if signal == syscall.SIGSTOP {
		Eventually(p.tb, "a process to stand still", p.allThreadsStopped)
	}
}

func (p *Process) allThreadsStopped() bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(p.PID()) + "/task/*/status")
	return !slices.ContainsFunc(threads, func(name string) bool {
		status, _ := os.ReadFile(name) // a thread that has just ended is not listed next time
		return !strings.Contains(string(status), "T (stopped)")
	})
}

// Wait waits for the process to end and returns its exit status, or -1 if a
// signal ended it.
func (p *Process) Wait() int {
	p.tb.Helper()
	select {
	case <-p.cmd.Done:
	case <-time.After(Patience):
		p.tb.Fatalf("%s is still running after %v", p.cmd, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.tb.Helper()
	p.Signal(syscall.SIGTERM)
	if status := p.Wait(); status != 0 {
		p.tb.Fatalf("%s exited with %d on SIGTERM", p.cmd, status)
	}
}

// Kill sends SIGKILL, and returns once the process is gone.
func (p *Process) Kill() { p.cmd.Kill() }

// Memory reads the running process's memory.
func (p *Process) Memory() resident.Memory { return p.WatchMemory()() }

// WatchMemory follows the process's memory until it ends, or until highest is called.
func (p *Process) WatchMemory() (highest func() resident.Memory) {
	stop := resident.Watch(p.PID())
	return func() resident.Memory {
		peak, err := stop()
		if err != nil {
			p.tb.Fatal(err)
		}
		return peak
	}
}
