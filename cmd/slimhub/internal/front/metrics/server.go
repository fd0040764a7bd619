// Package metrics is the front end for monitoring: /metrics in Prometheus's text format, and /healthz,
// with bounds on what a scraper can cost the hub.
//
// Of slimhub it imports only wire and figures. Syncs.mu is its one lock.
package metrics

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"slimhub/internal/figures"
	"slimhub/internal/wire"
)

const (
	connectionsMax = 16
	requestTimeMax = 5 * time.Second
	headerBytesMax = 16 << 10
)

// Options says where to listen and what to report.
type Options struct {
	Addr    string
	Status  func() wire.Status
	Stopped func() bool // Stopped reports that the hub is shutting down, or its disk has failed.
	Syncs   *Syncs
	Log     *slog.Logger
}

// Server answers /metrics and /healthz.
type Server struct {
	http     *http.Server
	listener net.Listener
}

// Start listens, and serves until Close.
func Start(o Options) (*Server, error) {
	listener, err := net.Listen("tcp", o.Addr)
	if err != nil {
		return nil, fmt.Errorf("serve metrics (--http): %w", err)
	}
	s := &Server{listener: listener, http: &http.Server{
		Handler:        http.HandlerFunc(o.handle),
		ReadTimeout:    requestTimeMax,
		WriteTimeout:   requestTimeMax,
		MaxHeaderBytes: headerBytesMax,
		ErrorLog:       slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn),
	}}
	s.http.SetKeepAlivesEnabled(false) // an idle scraper must not hold one of the few connections
	go func() {
		if err := s.http.Serve(netutil.LimitListener(listener, connectionsMax)); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("metrics are no longer served", "error", err)
		}
	}()
	return s, nil
}

// handle stands in for http.ServeMux, whose patterns would add to the program's size for two paths.
func (o Options) handle(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path != "/metrics" && r.URL.Path != "/healthz":
		http.NotFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "Method Not Allowed", http.StatusMethodNotAllowed)
	case r.URL.Path == "/healthz":
		o.health(w)
	default:
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		figures.WriteStatuses(w, false, o.Status())
		o.Syncs.write(w)
	}
}

// health counts a hub at Critical as healthy: it still delivers, and a restart would not empty it.
func (o Options) health(w http.ResponseWriter) {
	status := o.Status()
	switch {
	case o.Stopped():
		http.Error(w, "stopped", http.StatusServiceUnavailable)
	case status.Stalled:
		http.Error(w, "stalled", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ok "+string(status.Level)+"\n")
	}
}

// Addr is the address listened on, with the port that was chosen for port 0.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Close stops listening and drops every connection.
func (s *Server) Close() error { return s.http.Close() }
