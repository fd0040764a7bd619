package nhsp

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/hub"
)

// withBacklog holds more than the kernel buffers for a reader.
func withBacklog(t *testing.T, limits timeouts, adjust ...func(*setup)) *fixture {
	f := newFixture(t, append(adjust, func(s *setup) { s.timeouts = limits })...)
	for n := range 12 {
		answer := make(mailbox, 1)
		f.hub.Put(hub.ID{byte(n)}, payload(n, 256<<10), answer)
		if receipt := <-answer; receipt.Refusal != "" {
			t.Fatal(receipt.Refusal)
		}
	}
	return f
}

func wantCutOff(t *testing.T, response *http.Response) {
	t.Helper()
	if n, err := io.Copy(io.Discard, response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("read %d bytes and %v, want an answer that is cut off", n, err)
	}
}

func TestStalledReaderIsDropped(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := withBacklog(t, timeouts{stall: time.Second, queue: time.Minute}, overPipes)
		stalled := f.response(f.dial("GET /sync/snapshot", 0))
		eventually(t, "the hub to hang up", func() bool { return f.connections.Load() == 0 })
		wantCutOff(t, stalled)
	})
}

func TestSlowReaderAndSlowSenderOutliveTheDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const stall = 2 * time.Second
		f := withBacklog(t, timeouts{stall: stall, queue: time.Minute}, overPipes)
		reader := f.response(f.dial("GET /sync/snapshot", 0))
		body := postBody(100, 256<<10)
		sender := f.dial("POST /record", len(body))
		const steps = 25
		for i := range steps {
			time.Sleep(stall / 20)
			_, err := io.CopyN(io.Discard, reader.Body, 100<<10)
			must(t, err)
			_, err = io.WriteString(sender, body[len(body)*i/steps:len(body)*(i+1)/steps])
			must(t, err)
		}
		_, err := io.Copy(io.Discard, reader.Body)
		must(t, err)
		f.want(f.read(nil, f.response(sender)), 200, "")
	})
}

// With more unsent, the kernel would wake a writer so seldom that a slow reader looks stalled.
func TestTheKernelIsLeftLittleUnsent(t *testing.T) {
	listener, err := listen("127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer func() { _ = client.Close() }()
	accepted, err := listener.Accept()
	must(t, err)
	defer func() { _ = accepted.Close() }()
	socket, err := accepted.(*net.TCPConn).SyscallConn()
	must(t, err)
	must(t, socket.Control(func(fd uintptr) {
		if limit, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT); limit != 2*progressBytes {
			t.Errorf("the limit is %d, %v", limit, err)
		}
	}))
}

func TestReadersAreBoundedAndHoldUpNoWrite(t *testing.T) {
	t.Parallel()
	f := withBacklog(t, timeouts{stall: time.Hour, queue: 10 * time.Millisecond})
	last := f.dial("GET /sync/snapshot", 0)
	f.response(last)
	for range readersMax - 1 {
		f.response(f.dial("GET /sync/snapshot", 0))
	}
	f.want(f.do("GET /sync/events", ""), 503, "busy")
	f.store(100, 256<<10)
	f.ok("DELETE /record/" + hexID(100))
	must(t, last.Close())
	eventually(t, "a reader's place", func() bool { return f.do("GET /sync/events?limit=1", "").status == 200 })
}

func TestLargeBodiesAreBoundedAndHoldUpNoSmallOne(t *testing.T) {
	f := newFixture(t, func(s *setup) { s.timeouts.queue = 10 * time.Millisecond })
	t.Run("while senders stall", func(t *testing.T) {
		f := *f
		f.t = t // their connections end with this part
		for range bodiesBytesMax / (128 << 10) {
			// The node asks for a body once that has its share.
			if asked := f.response(f.dial("POST /record HTTP/1.1\r\nExpect: 100-continue\r\nX-Rest:", 128<<10)); asked.StatusCode != 100 {
				t.Fatalf("a body within the budget got %s", asked.Status)
			}
		}
		f.want(f.do("POST /record", postBody(1, 128<<10)), 503, "busy")
		f.store(2, 8<<10)
	})
	eventually(t, "the whole budget back", func() bool { return f.bodies.TryAcquire(bodiesBytesMax) })
}

func TestIdleClientsLockNobodyOut(t *testing.T) {
	f := newFixture(t, func(s *setup) { s.timeouts.stall = time.Hour })
	for range 2 * connectionsMax {
		f.want(f.read(nil, f.response(f.dial("GET /sync/events", 0))), 200, "")
	}
	if n := f.connections.Load(); n > connectionsMax {
		t.Errorf("%d connections are open", n)
	}
}

func TestCloseCutsOffAStalledReader(t *testing.T) {
	t.Parallel()
	f := withBacklog(t, timeouts{stall: time.Hour, queue: time.Hour})
	stalled := f.response(f.dial("GET /sync/snapshot", 0))
	must(t, f.Close())
	if !f.readers.TryAcquire(readersMax) {
		t.Error("a reader still uses the hub")
	}
	wantCutOff(t, stalled)
}

func TestFailedReadNeverPassesForAWholeAnswer(t *testing.T) {
	f := newFixture(t)
	failAfter := func(size int) *http.Response {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			chunks := func(yield func(hub.Chunk, error) bool) {
				_ = yield(hub.Chunk{Payload: payload(0, size)}, nil) && yield(hub.Chunk{}, errors.New("input/output error"))
			}
			record := func(out *output, c hub.Chunk) bool { out.record(c); return true }
			if failed := f.list(w, r, "records", chunks, record, func(*output) {}); failed != nil {
				w.WriteHeader(failed.status)
			}
		}))
		t.Cleanup(server.Close)
		response, err := server.Client().Get(server.URL)
		must(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response
	}
	if response := failAfter(10); response.StatusCode != 503 {
		t.Errorf("a failure before the first byte gave %s", response.Status)
	}
	wantCutOff(t, failAfter(2*progressBytes))
}
