// An open link: what it consists of, and how it starts and ends.

package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"slimhub/internal/zen/codec"
)

// Causes of a link's end, to test for with [errors.Is].
var (
	// ErrClosed means that this side chose to close it.
	ErrClosed = errors.New("the link was closed")
	// ErrBroken marks a link that was closed for bad input, for silence, or for not reading.
	ErrBroken = errors.New("it was cut off")
)

// Broken returns an error that says why a link is cut off.
func Broken(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrBroken, fmt.Errorf(format, args...))
}

// Remote is what the handshake showed of the other side.
type Remote struct {
	Role    codec.Role
	ID      []byte
	Address net.Addr
	// User is the name that its password has proved, and CommonName that of its verified certificate.
	User, CommonName string
}

// A Link is an open connection. Its methods, but for Receive, may be called from any goroutine.
type Link struct {
	Remote Remote
	// RequestIDMax is the largest id that a request on this link may have.
	RequestIDMax uint32

	// The handshake settles the next four, which are as in [codec.Init].
	wireBatchBytes      int
	seqMask             uint32
	priorities, markers bool

	socket *socket
	memory *Memory
	// cap is nil unless the options have one.
	cap     *Cap
	dialled bool
	// lease is how long this side has said that it may stay silent.
	lease time.Duration
	// expiresAt is when the other side's certificate expires, if that is to end the link.
	expiresAt time.Time
	// done is closed when the link ends.
	done chan struct{}
	// writer is the method writeAll, kept as a value so that starting it allocates nothing.
	writer func()

	in receiver

	// mu guards the rest.
	mu sync.Mutex
	// progress is signalled as queued bytes are written, and when the link ends.
	progress sync.Cond
	queues   [codec.Priorities]queue
	// writing says that a goroutine has the socket. turn holds what it is writing, and framing the fragments' headers in that.
	writing bool
	turn    [][]byte
	framing []byte
	// unfinished is a queue whose wire batch in turn was written in part, so that the rest must come next.
	unfinished *queue
	gauge      gauge
	watch      watch
	// cutShort is what the link's end has wasted.
	cutShort CutShort
	// cause is why the link ended, and nil until it has.
	cause error
}

// LocalAddress is this side's end of the connection.
func (l *Link) LocalAddress() net.Addr { return l.socket.plain.LocalAddr() }

// Start gives a new link the memory that it may borrow, and begins its keep-alives.
// It must come before any other method but LocalAddress and Abort.
func (l *Link) Start(memory *Memory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.memory, l.writer = memory, l.writeAll
	l.watch = watch{movedAt: now, heardAt: now, wroteAt: now, readingAt: now}
	l.watch.ticker = time.AfterFunc(min(idleTick, l.lease/keepAlivesPerLease, l.in.lease), l.tick)
	l.gauge.since = now
	l.limitUnsent()
	opened, _ := l.socket.state()
	l.in.slow = opened.roundTripMin > nearRoundTrip
}

// ArrivedBytes counts what has been read from the connection.
func (l *Link) ArrivedBytes() int64 { return l.socket.read.Load() }

// CutShort describes the messages that were crossing a link, in either direction, when it ended.
type CutShort struct {
	// WastedBytes is how much of them had crossed, and LargestBytes the whole size of the largest.
	WastedBytes, LargestBytes int
}

func (c *CutShort) add(crossed, size int) {
	if crossed > 0 {
		c.WastedBytes, c.LargestBytes = c.WastedBytes+crossed, max(c.LargestBytes, size)
	}
}

// CutShort is complete once Receive has returned.
func (l *Link) CutShort() CutShort {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cutShort
}

// Close sends what is queued, says goodbye and waits for the other side to hang up, which shows
// that it has read everything. It reports false if ctx ended with bytes still unsent.
func (l *Link) Close(ctx context.Context) (flushed bool) {
	abort := func() { l.Abort(ErrClosed) }
	defer context.AfterFunc(ctx, abort)()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil {
		return true
	}
	l.queueWireBatch(codec.Priorities-1, codec.Leaving.Append(nil))
	l.wake(false)
	for l.cause == nil && l.writing {
		l.progress.Wait()
	}
	flushed = l.cause != ErrClosed //nolint:errorlint // only abort gives this very value
	// Closing a socket with unread input resets it, and the other side may then lose the last bytes.
	defer time.AfterFunc(goodbyeWait+2*l.watch.last.slack, abort).Stop()
	for l.cause == nil {
		l.progress.Wait()
	}
	return flushed
}

// goodbyeWait is how long Close waits for the other side to hang up, beyond two round trips.
const goodbyeWait = 250 * time.Millisecond

// Abort ends the link at once. Receive returns the first cause that was given.
func (l *Link) Abort(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(cause)
}

// end is Abort for a caller that holds mu.
func (l *Link) end(cause error) {
	if l.cause != nil {
		return
	}
	l.cause = cause
	if l.watch.ticker != nil {
		l.watch.ticker.Stop()
	}
	if last, ok := l.socket.state(); ok {
		l.watch.last = last
	}
	l.reportMarks()
	// What the kernel holds unacknowledged has not crossed.
	unacked := int(max(l.socket.written.Load()-l.watch.last.acked, 0))
	for i := range l.queues {
		if e := l.queues[i].first; e != nil && e.form > run {
			l.cutShort.add(e.cut-unacked, e.size())
		}
	}
	close(l.done)
	l.socket.close()
	if !l.writing {
		l.discardQueues()
	}
	l.progress.Broadcast()
}
