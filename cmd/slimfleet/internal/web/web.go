// Package web serves a fleet's /metrics, and its one page. It changes nothing, asks no node anything,
// and keeps no state.
package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"slimhub/cmd/slimfleet/internal/watch"
)

const (
	// connectionsMax bounds memory too, since each request holds a report on every node.
	connectionsMax = 16
	readTimeMax    = 5 * time.Second
	writeTimeMax   = 30 * time.Second
	headerBytesMax = 16 << 10
)

// Start listens on address, and serves until the server is closed.
func Start(address string, report func() watch.Report, log *slog.Logger) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve the page (--http): %w", err)
	}
	server := &http.Server{
		Handler: Handler(report), ReadTimeout: readTimeMax, WriteTimeout: writeTimeMax, MaxHeaderBytes: headerBytesMax,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	server.SetKeepAlivesEnabled(false) // an idle browser must not hold one of the few connections
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, connectionsMax)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the page and the metrics are no longer served", "error", err)
		}
	}()
	log.Info("serving the page and /metrics", "url", "http://"+listener.Addr().String()+"/")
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
	route("GET /metrics", "text/plain; version=0.0.4; charset=utf-8", writeMetrics)
	return mux
}
