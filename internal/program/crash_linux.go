// This file keeps a crash from leaving a core dump, and from hanging on a log that nobody reads.

package program

import (
	"os"

	"golang.org/x/sys/unix"
)

func prepareForCrash() error {
	separateStderr()
	// A core would hold chunks and keys. Linux ignores a limit of 0 when it pipes cores to a
	// handler, but a limit of 1 stops those too. Unlike the second way, it leaves /proc/PID readable.
	if unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1}) == nil {
		return nil
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // the hard limit is 0 already
}

// separateStderr leaves descriptor 2 to the Go runtime, and moves os.Stderr to a copy of it.
// Go kills a process for a broken pipe on descriptor 2, but not on a copy. And the runtime
// prints a crash before it dies, so descriptor 2 must not block. A step that fails is left out.
func separateStderr() {
	var stat unix.Stat_t
	if unix.Fstat(unix.Stderr, &stat) != nil {
		return
	}
	duplicate, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		// Other processes may share the pipe's flags. Opening it again gives us flags of our own.
		if pipe, err := unix.Open("/proc/self/fd/2", unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Dup3(pipe, unix.Stderr, 0)
			_ = unix.Close(pipe)
		}
	case unix.S_IFSOCK:
		if os.Getenv("NOTIFY_SOCKET") != "" { // systemd made this socket to its journal for us alone
			_ = unix.SetNonblock(unix.Stderr, true)
		}
	}
	originalStderr, os.Stderr = os.Stderr, os.NewFile(uintptr(duplicate), os.Stderr.Name())
}

// originalStderr keeps the garbage collector from closing descriptor 2.
var originalStderr *os.File //nolint:unused // held, never read
