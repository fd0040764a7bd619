// The connection under a link, with or without TLS, and how long a write to it may be stuck.

package link

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	// stallTimeout is how long the other side may take none of the bytes offered to it.
	// A link that is only slow is never closed for it.
	stallTimeout = 7 * time.Second
	// stallPoll is how often a writer looks for progress. The kernel wakes it only once a third of its buffer is free.
	stallPoll = time.Second
)

type socket struct {
	plain net.Conn
	// stream is plain, or TLS over it.
	stream net.Conn
	tls    *tls.Conn
	// raw is set where a write can be tried without waiting.
	raw syscall.RawConn

	// pending and attempt belong to the one goroutine that writes. They are fields so that a write allocates nothing.
	pending net.Buffers
	attempt struct {
		bytes   []byte
		written int
		write   func(fd uintptr)
	}
}

func newSocket(conn net.Conn, config *tls.Config, secure func(net.Conn, *tls.Config) *tls.Conn) *socket {
	s := &socket{plain: conn, stream: conn}
	if config != nil {
		s.tls = secure(patientConn{conn}, config)
		s.stream = s.tls
	} else if system, ok := conn.(syscall.Conn); ok {
		s.raw, _ = system.SyscallConn() // without it, every write takes the usual way
		s.attempt.write = func(fd uintptr) { s.attempt.written, _ = syscall.Write(int(fd), s.attempt.bytes) }
	}
	return s
}

// tryWrite writes what the kernel takes at once. An error shows again at the next write.
func (s *socket) tryWrite(bytes []byte) int {
	s.attempt.bytes, s.attempt.written = bytes, 0
	_ = s.raw.Control(s.attempt.write)
	s.attempt.bytes = nil
	return max(s.attempt.written, 0)
}

// write sends all the pieces, in one system call where it can. It may change the slice.
func (s *socket) write(pieces [][]byte) error {
	s.pending = pieces
	if s.tls != nil {
		_, err := s.pending.WriteTo(s.tls)
		return err
	}
	return untilStalled(s.plain, func() (int64, error) { return s.pending.WriteTo(s.plain) })
}

// close does not send TLS's own goodbye, which could block. Zenoh's Close has said the same.
func (s *socket) close() { _ = s.plain.Close() }

// A patientConn keeps write deadlines below TLS, which cannot go on after one has passed.
type patientConn struct{ net.Conn }

func (c patientConn) Write(bytes []byte) (written int, err error) {
	err = untilStalled(c.Conn, func() (int64, error) {
		n, err := c.Conn.Write(bytes[written:])
		written += n
		return int64(n), err
	})
	return written, err
}

// untilStalled calls write, which goes on where it left off, until it is done or makes no progress.
func untilStalled(conn net.Conn, write func() (int64, error)) error {
	for stalled := time.Duration(0); stalled < stallTimeout; stalled += stallPoll {
		_ = conn.SetWriteDeadline(time.Now().Add(stallPoll)) // fails only once write does
		written, err := write()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if written > 0 {
			stalled = 0
		}
	}
	return Broken("it took no byte for %v", stallTimeout)
}
