// Package metrics is the front end for monitoring: /metrics in Prometheus's text format, and /healthz,
// with bounds on what a scraper can cost the hub.
//
// Of slimhub it imports only wire and figures. Syncs.mu is its one lock.
package metrics

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"slimhub/internal/figures"
	"slimhub/internal/wire"
)

const writeTimeMax = 5 * time.Second

// Options says where to listen and what to report.
type Options struct {
	Addr    string
	Status  func() wire.Status
	Stopped func() bool // Stopped reports that the hub is shutting down, or its disk has failed.
	Syncs   *Syncs
	Log     *slog.Logger
}

// Start listens, and serves until the server is closed.
func Start(o Options) (*figures.Server, error) {
	server, err := figures.Serve(o.Addr, http.HandlerFunc(o.handle), writeTimeMax, o.Log)
	if err != nil {
		return nil, fmt.Errorf("serve metrics (--http): %w", err)
	}
	return server, nil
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
		w.Header().Set("Content-Type", figures.ContentType)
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
