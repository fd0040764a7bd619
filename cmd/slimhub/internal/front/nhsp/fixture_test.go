package nhsp

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"slimhub/hub"
)

const testToken = "s3cret-t0ken"

type setup struct {
	hub      hub.Options
	node     Options
	timeouts timeouts
	listen   func(addr string) (net.Listener, error)
}

// A fixture is a node over a real hub on real files.
type fixture struct {
	*Server
	t       *testing.T
	url     string
	client  *http.Client
	stopHub func()
	// observe, if set, sees every exchange.
	observe func(*http.Request, reply)
}

func newFixture(t *testing.T, adjust ...func(*setup)) *fixture {
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := setup{
		hub:      hub.DefaultOptions(),
		node:     Options{Addr: "127.0.0.1:0", TokenFile: writeFile(t, testToken+"\r\n"), Log: log},
		timeouts: timeouts{stall: time.Minute, queue: time.Minute},
		listen:   listen,
	}
	s.hub.Dir, s.hub.Log = filepath.Join(t.TempDir(), "data"), log
	s.hub.CapacityBytes, s.hub.MaxChunkBytes, s.hub.AckSlots, s.hub.MinFreeBytes = 16<<20, 256<<10, 4096, 0
	for _, change := range adjust {
		change(&s)
	}
	h, err := hub.Open(s.hub)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ran := make(chan error)
	go func() { ran <- h.Run(ctx) }()
	server, err := start(h, s.node, s.listen, s.timeouts)
	must(t, err)
	f := &fixture{Server: server, t: t, url: "http://" + server.Addr().String(),
		client:  &http.Client{Transport: &http.Transport{DisableCompression: true}},
		stopHub: sync.OnceFunc(func() { cancel(); must(t, <-ran) }),
	}
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		f.stopHub()
		must(t, server.Close())
		must(t, h.Close())
	})
	return f
}

// overPipes is for a test that waits out a timeout. It can then run on synctest's time, which no socket knows.
func overPipes(s *setup) {
	s.listen = func(string) (net.Listener, error) { return make(pipes), nil }
}

// pipes is a listener that accepts the connections that it is sent. It is its own address.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn := <-p; conn != nil {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) Addr() net.Addr { return p }
func (pipes) Network() string  { return "pipe" }
func (pipes) String() string   { return "pipe" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

type jsonRecord struct {
	ID        string `json:"id"`
	Data      []byte `json:"data"`
	UpdatedAt int64  `json:"updatedAt,omitempty"`
}

// A reply has the fields of every kind of answer.
type reply struct {
	jsonRecord
	Records []jsonRecord
	Events  []struct {
		Seq, Ts  int64
		RecordID string
		Snapshot jsonRecord
	}
	MaxUpdatedAt, MaxSeq int64
	Error                string

	status int
	header http.Header
	body   []byte
}

// do sends "METHOD TARGET" with the token, and with headers given as name and value in turn.
func (f *fixture) do(line, body string, headers ...string) reply {
	f.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, f.url+target, strings.NewReader(body))
	must(f.t, err)
	request.Header.Set("Authorization", "Bearer "+testToken)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := f.client.Do(request)
	must(f.t, err)
	return f.read(request, response)
}

func (f *fixture) read(request *http.Request, response *http.Response) (r reply) {
	f.t.Helper()
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	r.status, r.header, r.body = response.StatusCode, response.Header, body
	if r.header.Get("Content-Encoding") == "" && (request == nil || request.Method != http.MethodHead) {
		must(f.t, json.Unmarshal(body, &r))
	}
	if got := r.header.Get("Slimhub-Ring-Id"); got != fmt.Sprintf("%x", f.hub.Status().RingID) {
		f.t.Errorf("the ring's identity is given as %q", got)
	}
	if got := r.header.Get("Slimhub-Instance-Id"); got != fmt.Sprintf("%x", f.hub.Status().InstanceID) {
		f.t.Errorf("the instance's identity is given as %q", got)
	}
	if f.observe != nil {
		f.observe(request, r)
	}
	return r
}

func (f *fixture) want(r reply, status int, cause string) reply {
	f.t.Helper()
	if r.status != status || r.Error != cause {
		f.t.Fatalf("got %d %.200s, want %d %s", r.status, r.body, status, cause)
	}
	return r
}

func (f *fixture) ok(line string, headers ...string) reply {
	f.t.Helper()
	return f.want(f.do(line, "", headers...), 200, "")
}

func (f *fixture) store(n, size int) reply {
	f.t.Helper()
	return f.want(f.do("POST /record", postBody(n, size)), 200, "")
}

func (f *fixture) connect() net.Conn {
	f.t.Helper()
	if listener, ok := f.Addr().(pipes); ok {
		near, far := net.Pipe()
		listener <- far
		return near
	}
	conn, err := net.Dial("tcp", f.Addr().String())
	must(f.t, err)
	must(f.t, conn.(*net.TCPConn).SetReadBuffer(128<<10))
	return conn
}

// dial sends the head of a request by hand, and leaves the rest to the test.
func (f *fixture) dial(line string, contentLength int) net.Conn {
	f.t.Helper()
	conn := f.connect()
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", line, testToken, contentLength)
	must(f.t, err)
	return conn
}

func (f *fixture) response(conn net.Conn) *http.Response {
	f.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(f.t, err)
	return response
}

func hexID(n int) string { return fmt.Sprintf("abcdef%026x", n) }

func payload(n, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(size)}).Read(data)
	return data
}

func postBody(n, size int) string {
	body, _ := json.Marshal(jsonRecord{ID: hexID(n), Data: payload(n, size)})
	return string(body)
}
