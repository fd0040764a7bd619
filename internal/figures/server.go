// The HTTP server that figures are scraped from, with bounds on what a scraper can cost.

package figures

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// ContentType names the format that this package writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

const (
	// connectionsMax bounds memory too, since each request to a router holds a report on every node.
	connectionsMax = 16
	readTimeMax    = 5 * time.Second
	headerBytesMax = 16 << 10
)

// A Server is listening.
type Server struct {
	http     *http.Server
	listener net.Listener
}

// Serve listens on address, and answers with handler until Close. An answer may take up to writeTimeMax.
func Serve(address string, handler http.Handler, writeTimeMax time.Duration, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, http: &http.Server{
		Handler: handler, ReadTimeout: readTimeMax, WriteTimeout: writeTimeMax, MaxHeaderBytes: headerBytesMax,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	s.http.SetKeepAlivesEnabled(false) // an idle scraper or browser must not hold one of the few connections
	go func() {
		if err := s.http.Serve(netutil.LimitListener(listener, connectionsMax)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics are no longer served", "error", err)
		}
	}()
	return s, nil
}

// Addr is the address listened on, with the port that was chosen for port 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close stops listening and drops every connection.
func (s *Server) Close() error { return s.http.Close() }
