// An open link: keep-alives, the watch on a peer that does not read, and closing.

package link

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// keepAlivesPerLease is Zenoh's own ratio.
	keepAlivesPerLease = 4
	// messageTimeout bounds a blocking send, however steadily the other side reads.
	messageTimeout = 30 * time.Second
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
	// writing says that a goroutine has the socket, and turn holds what it is writing.
	writing bool
	turn    [][]byte
	// unfinished is a queue whose first wire batch was written in part, so that the rest must come next.
	unfinished *queue
	// wrote says that something was written since the last tick, so that no keep-alive is due.
	wrote  bool
	ticker *time.Timer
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
	l.memory, l.writer, l.ticker = memory, l.writeAll, time.AfterFunc(l.lease/keepAlivesPerLease, l.tick)
}

func (l *Link) tick() {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.queues {
		if q := &l.queues[i]; q.blocked > 0 && now.Sub(q.blockedSince) > messageTimeout {
			l.end(Broken("it needed over %v for one message", messageTimeout))
		}
	}
	if !l.expiresAt.IsZero() && now.After(l.expiresAt) {
		l.end(Broken("its certificate has expired"))
	}
	if l.cause != nil {
		return
	}
	l.ticker.Reset(l.lease / keepAlivesPerLease)
	if !l.wrote && !l.writing {
		l.queueWireBatch(codec.Control, codec.Header{Kind: codec.KeepAlive}.Append(make([]byte, 0, 1)))
		l.wake(true)
	}
	l.wrote = false
}

// Close sends what is queued, says goodbye and waits for the other side to hang up, which shows
// that it has read everything. It reports false if the deadline came with bytes still unsent.
func (l *Link) Close(deadline time.Time) (flushed bool) {
	timer := time.AfterFunc(time.Until(deadline), func() { l.Abort(ErrClosed) })
	defer timer.Stop()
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
	flushed = l.cause != ErrClosed //nolint:errorlint // only the timer gives this very value
	// Closing a socket with unread input resets it, and the other side may then lose the last bytes.
	timer.Reset(min(time.Until(deadline), goodbyeWait))
	for l.cause == nil {
		l.progress.Wait()
	}
	return flushed
}

// goodbyeWait is how long Close waits for the other side to hang up.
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
	if l.ticker != nil {
		l.ticker.Stop()
	}
	close(l.done)
	l.socket.close()
	if !l.writing {
		l.discardQueues()
	}
	l.progress.Broadcast()
}
