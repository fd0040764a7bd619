// Package child starts the processes of tests and benchmarks, so that none outlives its parent.
//
// It imports nothing of slimhub. It has no lock: read a Process's ProcessState only once it has exited.
package child

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// A Process is a command that has been started, and is being waited for.
type Process struct {
	*exec.Cmd
	// Done is closed when the process has exited.
	Done <-chan struct{}
}

// Start starts cmd. The kernel kills it if this process ends first, as a test binary that times out does.
func Start(cmd *exec.Cmd) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started, done := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // Pdeathsig fires when the forking thread ends
		defer runtime.UnlockOSThread()
		defer close(done)
		started <- cmd.Start()
		_ = cmd.Wait() // the outcome is in ProcessState
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &Process{cmd, done}, nil
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.Done:
		return true
	default:
		return false
	}
}

// Kill sends SIGKILL, and returns once the process is gone.
func (p *Process) Kill() {
	_ = p.Process.Kill() // fails only if it has already ended
	<-p.Done
}

// Environ is this process's environment without the variables that would change a hub's settings.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SLIMHUB_") || strings.HasPrefix(variable, "STATE_DIRECTORY=")
	})
}
