// The connection under a link, with or without TLS, and what is known of the bytes on it.

package link

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

type socket struct {
	plain net.Conn
	// stream counts the bytes of plain, and has TLS on top if tls is set.
	stream net.Conn
	tls    *tls.Conn
	// raw is set for a connection of the kernel's, and tcp if the kernel also reports on it.
	raw syscall.RawConn
	tcp bool
	// headerBytes is what IP and TCP add to each packet.
	headerBytes int

	// These count beneath TLS, which hands over only whole records, and on a slow link one takes seconds.
	read, written atomic.Int64
	// writing says that a write has not returned.
	writing atomic.Bool
	// waitingSince is when the wait for the next byte began, counted from opened. It is 0 if no read is waiting.
	waitingSince atomic.Int64
	opened       time.Time

	// mu guards report, which is a field so that asking for one allocates nothing,
	// and billed, which is how much of the socket's traffic has been added to bill.
	mu     sync.Mutex
	report struct {
		ask   func(fd uintptr)
		state state
		ok    bool
	}
	bill   *Bill
	billed traffic

	// The rest belongs to the one goroutine that writes.

	// retryAfter, unless it is 0, is how soon a write that waits is tried again.
	retryAfter time.Duration
	enlarged   sync.Once
	// pending and attempt are fields so that a write allocates nothing.
	pending net.Buffers
	attempt struct {
		bytes   []byte
		written int
		write   func(fd uintptr)
		// hasRoom is the test in awaitRoom, and waited says that it has failed.
		hasRoom func(fd uintptr) bool
		waited  bool
	}
}

// A state is what is known of a connection at one moment. Unless it is TCP, the kernel hands each byte
// straight to the other side, so whatever was written counts as acknowledged.
type state struct {
	// acked counts the bytes that the other side has acknowledged. ackedPackets also counts those beyond a gap.
	acked        int64
	ackedPackets uint32
	// dataPackets counts the packets with data that have arrived, in order or not.
	dataPackets uint32
	// outstanding says that some bytes are not acknowledged, and unsent counts those that are not even sent.
	outstanding bool
	unsent      int
	// timeouts counts TCP's timeouts in a row, and quiet is the time since any packet came.
	timeouts int
	quiet    time.Duration
	// slack is the longest that a round trip should take now, queues included, and roundTripMin the shortest so far.
	slack, roundTripMin time.Duration
	traffic
}

func newSocket(conn net.Conn, o Options, secure func(net.Conn, *tls.Config) *tls.Conn) *socket {
	s := &socket{plain: conn, bill: o.Bill, opened: time.Now()}
	s.stream = countedConn{conn, s}
	if o.TLS != nil {
		s.tls = secure(s.stream, o.TLS)
		s.stream = s.tls
	}
	if address, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		s.headerBytes = headerBytesIPv6
		if address.IP.To4() != nil {
			s.headerBytes = headerBytesIPv4
		}
	}
	if system, ok := conn.(syscall.Conn); ok {
		s.raw, _ = system.SyscallConn() // without it, every write takes the usual way
		s.report.ask = func(fd uintptr) { s.report.state, s.report.ok = tcpState(fd) }
		s.tcp = s.raw != nil && s.raw.Control(s.report.ask) == nil && s.report.ok
		s.attempt.write = func(fd uintptr) { s.attempt.written, _ = syscall.Write(int(fd), s.attempt.bytes) }
		s.attempt.hasRoom = func(fd uintptr) bool {
			ready := isWritable(fd)
			s.attempt.waited = s.attempt.waited || !ready
			return ready
		}
	}
	if !s.tcp {
		s.retryAfter = busyTick // only the count of a write shows progress there
	}
	return s
}

// state also brings the bill up to date. It fails once a TCP socket is closed.
func (s *socket) state() (now state, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tcp {
		ok = s.raw.Control(s.report.ask) == nil && s.report.ok
		now = s.report.state
	} else {
		written, writing := s.written.Load(), s.writing.Load()
		now, ok = state{acked: written, outstanding: writing, traffic: traffic{bytesIn: uint64(s.read.Load()), bytesOut: uint64(written)}}, true
	}
	if ok && s.bill != nil {
		s.bill.add(s.billed, now.traffic, s.headerBytes)
		s.billed = now.traffic
	}
	return now, ok
}

// awaitRoom returns once the kernel has few unsent bytes, and reports whether that took a wait. A write would
// not do: it adds up to 64 KiB to the kernel's last buffer before TCP_NOTSENT_LOWAT is looked at.
func (s *socket) awaitRoom() (waited bool) {
	s.attempt.waited = !s.tcp // any other connection is paced by its writes
	if s.tcp {
		_ = s.raw.Write(s.attempt.hasRoom) // an error shows again at the next write
	}
	return s.attempt.waited
}

func (s *socket) canTryWrite() bool { return s.raw != nil && s.tls == nil }

// tryWrite writes what the kernel takes at once. An error shows again at the next write.
func (s *socket) tryWrite(bytes []byte) int {
	s.attempt.bytes, s.attempt.written = bytes, 0
	_ = s.raw.Control(s.attempt.write)
	s.attempt.bytes = nil
	written := max(s.attempt.written, 0)
	s.written.Add(int64(written))
	return written
}

// recordBytes is the most that one TLS record holds.
const recordBytes = 16 << 10

// write sends all the pieces, in one system call where it can. It may change the slice.
func (s *socket) write(pieces [][]byte) error {
	if s.tls == nil {
		s.pending = pieces
		return s.counting(func() (int64, error) { return s.pending.WriteTo(s.plain) })
	}
	// Each write to TLS begins a record, so short pieces are joined.
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	record := newBuffer(min(size, recordBytes))
	defer record.free()
	for _, piece := range pieces {
		for len(piece) > 0 {
			taken := min(len(piece), recordBytes-len(record.bytes))
			record.bytes, piece, size = append(record.bytes, piece[:taken]...), piece[taken:], size-taken
			if len(record.bytes) < recordBytes && size > 0 {
				continue
			}
			if _, err := s.tls.Write(record.bytes); err != nil {
				return err
			}
			record.bytes = record.bytes[:0]
		}
	}
	return nil
}

// counting calls write, which goes on where it left off, until it is done.
func (s *socket) counting(write func() (int64, error)) error {
	s.writing.Store(true)
	defer s.writing.Store(false)
	for {
		if s.retryAfter > 0 {
			_ = s.plain.SetWriteDeadline(time.Now().Add(s.retryAfter)) // fails only once write does
		}
		written, err := write()
		s.written.Add(written)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue
		}
		if s.retryAfter > 0 {
			_ = s.plain.SetWriteDeadline(time.Time{})
		}
		return err
	}
}

// silence is how long a read has waited with no byte arriving.
func (s *socket) silence() time.Duration {
	if since := s.waitingSince.Load(); since != 0 {
		return time.Since(s.opened) - time.Duration(since-1)
	}
	return 0
}

// discardUnsent makes close forget what the kernel still holds, which it would go on sending, at a price.
func (s *socket) discardUnsent() {
	if conn, ok := s.plain.(*net.TCPConn); ok {
		_ = conn.SetLinger(0) // fails only if it is closed already
	}
}

// close does not send TLS's own goodbye, which could block. Zenoh's Close has said the same.
func (s *socket) close() {
	s.state()
	_ = s.plain.Close()
}

type countedConn struct {
	net.Conn
	socket *socket
}

func (c countedConn) Read(into []byte) (int, error) {
	s := c.socket
	s.waitingSince.CompareAndSwap(0, int64(time.Since(s.opened))+1)
	n, err := c.Conn.Read(into)
	if n > 0 {
		s.waitingSince.Store(0)
		s.read.Add(int64(n))
	}
	return n, err
}

func (c countedConn) Write(bytes []byte) (written int, err error) {
	err = c.socket.counting(func() (int64, error) {
		n, err := c.Conn.Write(bytes[written:])
		written += n
		return int64(n), err
	})
	return written, err
}
