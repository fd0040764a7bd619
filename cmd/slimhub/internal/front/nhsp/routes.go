// Who may ask, which handler answers, and how a failure is put.

package nhsp

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A failure is an answer other than 200.
type failure struct {
	status  int
	Cause   string `json:"error"` // Cause is a fixed word that programs can test for.
	Message string `json:"message"`
}

func badRequest(cause, message string) *failure {
	return &failure{http.StatusBadRequest, cause, message}
}

func unavailable(cause, message string) *failure {
	return &failure{http.StatusServiceUnavailable, cause, message}
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Slimhub-Ring-Id", s.ringID)
	header.Set("Slimhub-Instance-Id", s.instanceID)
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	if s.connections.Load() > keepAlivesMax {
		header.Set("Connection", "close")
	}
	f := s.authorize(r)
	known := f == nil
	if known {
		f = s.route(w, r)
	}
	if f == nil {
		return
	}
	switch f.status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
		header.Set("Connection", "close") // a stranger keeps none of the few connections
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	if r.ContentLength != 0 {
		header.Set("Connection", "close") // or net/http would wait for the unread body before it answers
	}
	answer, _ := json.Marshal(f) // strings cannot fail
	header.Set("Content-Length", strconv.Itoa(len(answer)+1))
	s.allowWrite(w)
	w.WriteHeader(f.status)
	_, _ = w.Write(append(answer, '\n')) // fails only if the client has gone
	if f.status != http.StatusRequestTimeout {
		s.discardBody(w, r, known)
	}
}

func (s *Server) authorize(r *http.Request) *failure {
	if s.tokenHash == nil {
		// Loopback is no protection from a web page in a browser on the same machine.
		if r.Header.Get("Origin") != "" {
			return &failure{http.StatusForbidden, "forbidden", "a request from a web page needs a hub with --nhsp-token-file"}
		}
		if !isLocalHost(r.Host) {
			return &failure{http.StatusForbidden, "forbidden", "a Host other than localhost or an IP address needs a hub with --nhsp-token-file"}
		}
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hash := sha256.Sum256([]byte(strings.TrimSpace(token))) // so that the time taken does not show the length either
	if subtle.ConstantTimeCompare(hash[:], s.tokenHash) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return &failure{http.StatusUnauthorized, "unauthorized", "the bearer token is missing or wrong"}
	}
	return nil
}

// isLocalHost is false for a Host header that a stranger's DNS could have pointed at loopback.
// A web page under such a name sends no Origin when it reads from "its own" site.
func isLocalHost(header string) bool {
	name := strings.ToLower((&url.URL{Host: header}).Hostname())
	name = strings.TrimSuffix(name, ".")
	return name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || net.ParseIP(name) != nil
}

// route stands in for http.ServeMux, whose errors and redirects are not JSON.
func (s *Server) route(w http.ResponseWriter, r *http.Request) *failure {
	var methods []string
	var handler func(http.ResponseWriter, *http.Request) *failure
	switch path := r.URL.Path; {
	case path == "/sync/snapshot":
		methods, handler = []string{http.MethodGet, http.MethodHead}, s.snapshot
	case path == "/sync/events":
		methods, handler = []string{http.MethodGet, http.MethodHead}, s.events
	case path == "/record":
		methods, handler = []string{http.MethodPost}, s.post
	case strings.HasPrefix(path, recordPrefix):
		methods, handler = []string{http.MethodDelete}, s.delete
	default:
		return &failure{http.StatusNotFound, "not-found", "the paths are /sync/snapshot, /sync/events, /record and /record/{id}"}
	}
	if !slices.Contains(methods, r.Method) {
		w.Header().Set("Allow", strings.Join(methods, ", "))
		return &failure{http.StatusMethodNotAllowed, "bad-method", "this path takes " + strings.Join(methods, " or ")}
	}
	return handler(w, r)
}

// allowWrite gives the next write its time. If it fails, so does that write.
func (s *Server) allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.timeouts.stall))
}
