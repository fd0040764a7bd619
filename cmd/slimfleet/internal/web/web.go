// Package web serves a fleet's /metrics, and its one page. It changes nothing, asks no node anything,
// and keeps no state.
package web

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"slimhub/cmd/slimfleet/internal/watch"
	"slimhub/internal/figures"
)

// writeTimeMax allows for the megabytes that a thousand nodes' metrics have.
const writeTimeMax = 30 * time.Second

// Start listens on address, and serves until the server is closed.
func Start(address string, report func() watch.Report, log *slog.Logger) (io.Closer, error) {
	server, err := figures.Serve(address, Handler(report), writeTimeMax, log)
	if err != nil {
		return nil, fmt.Errorf("serve the page (--http): %w", err)
	}
	log.Info("serving the page and /metrics", "url", "http://"+server.Addr().String()+"/")
	return server, nil
}

// Handler answers GET and HEAD on / and on /metrics.
func Handler(report func() watch.Report) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, contentType string, write func(io.Writer, watch.Report)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			// Whatever a node reports, the browser will run no script and fetch nothing.
			w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'")
			buffered := bufio.NewWriterSize(w, 32<<10)
			write(buffered, report())
			_ = buffered.Flush() // the reader has gone
		})
	}
	route("GET /{$}", "text/html; charset=utf-8", writePage)
	route("GET /metrics", figures.ContentType, writeMetrics)
	return mux
}
