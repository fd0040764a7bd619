// A server in a process of its own: starting it and ending it.

package rig

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/internal/testing/child"
)

// environment is taken before a client in this process can add its own Zenoh tuning. It leaves
// out the hub's settings, which would change what is measured without showing in the report.
var environment = child.Environ()

// Process is a server that listens on a loopback port.
type Process struct {
	// Addr is the host and port on which Command listens.
	Addr    string
	Command []string

	running *child.Process
	// log may be read only once the server has exited.
	log bytes.Buffer
}

// FreeAddr returns a loopback host and port on which nothing listens.
func FreeAddr() string {
	listener := Get(net.Listen("tcp", "127.0.0.1:0"))
	Must(listener.Close())
	return listener.Addr().String()
}

// Serve starts the server, runs work, and kills the server. It adds the end of the log to a failure.
func (p *Process) Serve(ctx context.Context, work func()) {
	err := Try(func() {
		p.Start(ctx)
		work()
	})
	p.Kill()
	if err != nil {
		Must(fmt.Errorf("%w\nthe server's log ends:\n%s", err, p.log.Bytes()[max(0, p.log.Len()-2048):]))
	}
}

// Start runs the server, anew if it has been stopped, and waits until its port is open.
func (p *Process) Start(ctx context.Context) {
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Env = environment
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	// Ctrl-C reaches only the benchmark, which then cleans up in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.running = Get(child.Start(cmd))
	Await(ctx, func() bool {
		if p.running.Exited() {
			Must(&exec.ExitError{ProcessState: p.running.ProcessState})
		}
		conn, err := net.Dial("tcp", p.Addr)
		return err == nil && conn.Close() == nil
	})
}

// Stop ends the server in order.
func (p *Process) Stop(ctx context.Context) {
	Must(p.running.Process.Signal(syscall.SIGTERM))
	Await(ctx, p.running.Exited)
	if !p.running.ProcessState.Success() {
		Must(&exec.ExitError{ProcessState: p.running.ProcessState})
	}
}

// Kill ends the server at once, if it is running.
func (p *Process) Kill() {
	if p.running != nil {
		p.running.Kill()
	}
}

// ProcessorTime is what the running server has used, in user and kernel mode. It leaves out the kernel's
// own threads, which write back the pages of a server that does not sync.
func (p *Process) ProcessorTime() time.Duration { return processorTime(p.running.Process.Pid) }

func processorTime(pid int) time.Duration {
	var used unix.Timespec
	Must(unix.ClockGettime(int32(^pid<<3|2), &used)) // the clock that clock_getcpuclockid(3) gives
	return time.Duration(used.Nano())
}

// Await asks every millisecond until the condition holds, and fails if ctx ends first.
func Await(ctx context.Context, condition func() bool) {
	for !condition() {
		Must(context.Cause(ctx))
		time.Sleep(time.Millisecond)
	}
}
