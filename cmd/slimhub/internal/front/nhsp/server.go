// Listening, the limits on connections, and shutting down.

package nhsp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"slimhub/hub"
	"slimhub/internal/logged"
	"slimhub/internal/wire"
)

const (
	// connectionsMax is how many are served at once. More wait in the kernel's queue.
	connectionsMax = 96
	// keepAlivesMax is the number of connections past which each answer closes its own, so that
	// idle clients lock nobody out.
	keepAlivesMax  = 80
	headerBytesMax = 4 << 10
	closeGrace     = 2 * time.Second

	// progressBytes is what a client must send or read in each timeouts.stall.
	progressBytes = 64 << 10

	// bodiesBytesMax bounds all large bodies together. One body always fits.
	bodiesBytesMax = 3 << 20
	// readersBytesMax bounds the chunks that all readers hold. Two readers always fit.
	readersBytesMax = 4 << 20
	readersMax      = 16
)

type timeouts struct {
	stall time.Duration // stall is the longest wait for progress, for a request's headers, or for the next request.
	queue time.Duration // queue is the longest wait for a share of memory.
}

// A Server is a running NHSP node.
type Server struct {
	hub         *hub.Hub
	log         *slog.Logger
	failedReads *logged.Counter
	timeouts    timeouts
	http        *http.Server
	listener    net.Listener

	ringID       string
	instanceID   string
	tokenHash    []byte // tokenHash is nil if no token is asked for.
	pageBytesMax int64
	bodyBytesMax int64
	bodies       *semaphore.Weighted
	readers      *semaphore.Weighted
	compressor   compressor

	closing     context.Context
	abandon     context.CancelFunc
	connections atomic.Int64
	running     sync.WaitGroup // running counts the accept loop and every connection.
}

// Start listens, and serves until Close.
func Start(h *hub.Hub, o Options) (*Server, error) {
	return start(h, o, listen, timeouts{stall: 20 * time.Second, queue: 5 * time.Second})
}

func start(h *hub.Hub, o Options, listen func(addr string) (net.Listener, error), t timeouts) (*Server, error) {
	token, secure, err := o.credentials()
	if err != nil {
		return nil, err
	}
	listener, err := listen(o.Addr)
	if err != nil {
		return nil, fmt.Errorf("serve NHSP (--nhsp): %w", err)
	}
	status := h.Status()
	s := &Server{
		hub:          h,
		log:          cmp.Or(o.Log, slog.Default()),
		timeouts:     t,
		listener:     netutil.LimitListener(listener, connectionsMax),
		ringID:       wire.FormatID(status.RingID),
		instanceID:   wire.FormatID(status.InstanceID),
		pageBytesMax: status.WindowBytes,
		bodyBytesMax: bodyBytesFor(status.MaxChunkBytes),
		readers:      semaphore.NewWeighted(min(max(readersBytesMax/status.MaxChunkBytes, 2), readersMax)),
	}
	s.failedReads = logged.NewCounter(s.log, slog.LevelWarn, time.Second, "an NHSP read failed")
	s.bodies = semaphore.NewWeighted(max(bodiesBytesMax, s.bodyBytesMax))
	s.closing, s.abandon = context.WithCancel(context.Background())
	if token != "" {
		hash := sha256.Sum256([]byte(token))
		s.tokenHash = hash[:]
	}
	if secure != nil {
		s.listener = tls.NewListener(s.listener, secure)
	} else if !isLoopback(o.Addr) {
		s.log.Warn("NHSP's token travels unencrypted: set --nhsp-cert and --nhsp-key")
	}
	s.http = &http.Server{
		Handler:        http.HandlerFunc(s.handle),
		ReadTimeout:    t.stall, // both are put off as a body makes progress
		WriteTimeout:   t.stall,
		MaxHeaderBytes: headerBytesMax,
		ConnState:      s.countConnection,
		ErrorLog:       slog.NewLogLogger(s.log.Handler(), slog.LevelDebug), // strangers must not fill the log

		DisableGeneralOptionsHandler: true,
	}
	s.running.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("NHSP is no longer served", "error", err)
		}
	})
	s.log.Info("serving NHSP", "addr", s.Addr().String(), "tls", secure != nil, "token", token != "")
	return s, nil
}

// listen keeps little unsent in the kernel. Linux otherwise buffers megabytes and wakes
// a writer only when a third has gone, so that a slow reader would look stalled.
func listen(addr string) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) (err error) {
		unreachable := socket.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 2*progressBytes)
		})
		return errors.Join(unreachable, err)
	}}
	config.SetMultipathTCP(false) // which lacks that option on older kernels
	return config.Listen(context.Background(), "tcp", addr)
}

func (s *Server) countConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
		s.connections.Add(1)
	case http.StateClosed:
		s.connections.Add(-1)
		s.running.Done()
	}
}

// Addr is the address listened on, with the port that was chosen for port 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close lets answers in progress finish for a moment, then cuts them off.
// Once it has returned, nothing here uses the hub.
func (s *Server) Close() error {
	grace, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	err := s.http.Shutdown(grace)
	s.abandon()
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	s.running.Wait()
	return err
}

// reserve waits briefly for a share of memory.
func (s *Server) reserve(pool *semaphore.Weighted, share int64) *failure {
	if pool.TryAcquire(share) {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.closing, s.timeouts.queue)
	defer cancel()
	if pool.Acquire(ctx, share) != nil {
		return unavailable(string(hub.Busy), "too many requests are in progress")
	}
	return nil
}
