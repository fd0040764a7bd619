// A server in a process of its own: starting it and ending it.

package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"slimhub/internal/testing/child"
)

// environment is taken before a client in this process can add its own Zenoh tuning. It leaves
// out the hub's settings, which would change what is measured without showing in the report.
var environment = child.Environ()

// Process is a server that listens on a loopback port.
type Process struct {
	Addr string // host:port

	command []string
	running *child.Process
	log     tail // read only once the server has exited
}

// NewProcess takes a free port, and asks command how to start a server on it.
func NewProcess(command func(addr string) []string) (*Process, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := listener.Addr().String()
	return &Process{Addr: addr, command: command(addr)}, listener.Close()
}

// Start runs the server, anew if it has been stopped, and waits until its port is open.
func (p *Process) Start(ctx context.Context) error {
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env = environment
	cmd.Stdout, cmd.Stderr = &p.log, &p.log
	// Ctrl-C reaches only the benchmark, which then cleans up in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	running, err := child.Start(cmd)
	if err != nil {
		return err
	}
	p.running = running
	err = Await(ctx, func() (bool, error) {
		if running.Exited() {
			return false, p.failure()
		}
		conn, err := net.Dial("tcp", p.Addr)
		if err != nil {
			return false, nil
		}
		return true, conn.Close()
	})
	if err != nil {
		p.Kill()
	}
	return err
}

// Stop ends the server in order.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.running.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.running.Done:
	case <-ctx.Done():
		p.Kill()
	}
	if !p.running.ProcessState.Success() {
		return p.failure()
	}
	return nil
}

// Kill ends the server at once, if it is running.
func (p *Process) Kill() {
	if p.running != nil {
		p.running.Kill()
	}
}

// Explain kills the server, and adds the end of its log to an error that it may have caused.
func (p *Process) Explain(err error) error {
	if err == nil || p.running == nil || errors.Is(err, context.Canceled) {
		return err
	}
	p.Kill()
	return fmt.Errorf("%w\nthe server's log ends:\n%s", err, p.log)
}

func (p *Process) failure() error {
	return fmt.Errorf("%s: %v:\n%s", p.command[0], p.running.ProcessState, p.log)
}

// tail keeps the end of a log.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const keepBytes = 2048
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-keepBytes):]
	return len(text), nil
}

// Await asks every millisecond, until the condition holds or fails, or ctx ends.
func Await(ctx context.Context, condition func() (bool, error)) error {
	for ctx.Err() == nil {
		if done, err := condition(); done || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}
