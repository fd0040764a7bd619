// One ring behind two protocols: what goes in by Zenoh comes out by HTTP, and the other way round.

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
)

// An nhspHub is a hub process that also serves NHSP.
type nhspHub struct {
	*hubproc.Hub
	tb      testing.TB
	address string
	http    *http.Client
}

type nhspRecord struct {
	ID   string `json:"id"`
	Data []byte `json:"data"`
}

func newNHSPHub(tb testing.TB, id string, flags ...string) *nhspHub {
	address := hubproc.FreeAddress(tb)
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64}
	tb.Cleanup(transport.CloseIdleConnections)
	return &nhspHub{hubproc.New(tb, id, append(flags, "--nhsp", address)...), tb, address, &http.Client{Transport: transport}}
}

func nhspMust(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (h *nhspHub) url() string { return "http://" + h.address }

// do copies the answer into out, and fails unless it is a 200.
func (h *nhspHub) do(method, target string, body []byte, out io.Writer) error {
	request, err := http.NewRequest(method, h.url()+target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := h.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, target, response.Status)
	}
	_, err = io.Copy(out, response.Body)
	return err
}

func (h *nhspHub) records() []nhspRecord {
	var body bytes.Buffer
	var snapshot struct{ Records []nhspRecord }
	nhspMust(h.tb, h.do("GET", "/sync/snapshot", nil, &body))
	nhspMust(h.tb, json.Unmarshal(body.Bytes(), &snapshot))
	return snapshot.Records
}

func (h *nhspHub) zenoh() client.Options { return client.Options{Connect: []string{h.Endpoint}} }

// send puts the chunks from first up to end over Zenoh, and waits for their ACKs.
func (h *nhspHub) send(chunks hubproc.Chunks, first, end int) {
	ctx, cancel := context.WithTimeout(h.tb.Context(), 5*hubproc.Patience)
	defer cancel()
	sender, err := client.NewSender(client.SenderOptions{Options: h.zenoh()})
	nhspMust(h.tb, err)
	defer func() { nhspMust(h.tb, sender.Close()) }()
	for n := first; n < end; n++ {
		nhspMust(h.tb, sender.Send(ctx, chunks.ID(n), chunks.Payload(n)))
	}
	nhspMust(h.tb, sender.Flush(ctx))
}

// replay returns what a new consumer is given up to the chunk last, and confirms none of it.
func (h *nhspHub) replay(last wire.ID) map[wire.ID][]byte {
	ctx, cancel := context.WithTimeout(h.tb.Context(), hubproc.Patience)
	defer cancel()
	delivered, enough := map[wire.ID][]byte{}, errors.New("enough")
	err := client.Consume(ctx, client.ConsumerOptions{Options: h.zenoh()}, func(batch []client.Chunk) error {
		for i, chunk := range batch {
			delivered[chunk.ID], batch[i].LeavePending = bytes.Clone(chunk.Payload), true
		}
		if delivered[last] != nil {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		h.tb.Fatalf("the consumer ended with %v after %d chunks", err, len(delivered))
	}
	return delivered
}

func TestNHSPAndZenohShareOneRing(t *testing.T) {
	t.Parallel()
	chunks := hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 1, MaxBytes: 100 << 10}
	posted := nhspRecord{wire.FormatID(chunks.ID(0)), chunks.Payload(0)}
	h := newNHSPHub(t, "hub-a")
	h.Start()

	body, err := json.Marshal(posted)
	nhspMust(t, err)
	nhspMust(t, h.do("POST", "/record", body, io.Discard))
	h.send(chunks, 1, 2)
	if got := h.records(); len(got) != 2 || got[1].ID != wire.FormatID(chunks.ID(1)) || !bytes.Equal(got[1].Data, chunks.Payload(1)) {
		t.Fatalf("the chunk put over Zenoh is not the second of %d records", len(got))
	}
	for range 2 {
		if !bytes.Equal(h.replay(chunks.ID(1))[chunks.ID(0)], posted.Data) {
			t.Fatal("the chunk that was POSTed is not delivered, and then redelivered, over Zenoh")
		}
	}

	nhspMust(t, h.do("DELETE", "/record/"+posted.ID, nil, io.Discard))
	for _, when := range []string{"after its DELETE", "after a kill"} {
		if h.replay(chunks.ID(1))[chunks.ID(0)] != nil {
			t.Fatal("the chunk is redelivered", when)
		}
		h.Kill()
		h.Start()
	}
	h.Stop()
}

func TestNHSPClientsThatStallHoldUpNoACK(t *testing.T) {
	t.Parallel()
	chunks := hubproc.Chunks{Seed: hubproc.Seed(t), MinBytes: 64 << 10}
	h := newNHSPHub(t, "hub-a")
	h.Start()
	h.send(chunks, 0, 100)
	var readers []net.Conn
	for _, request := range []string{
		"GET /sync/snapshot HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"GET /sync/events HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"POST /record HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\nExpect: 100-continue\r\n\r\n",
	} {
		conn, err := net.Dial("tcp", h.address)
		nhspMust(t, err)
		defer func() { _ = conn.Close() }()
		_, err = io.WriteString(conn, request)
		nhspMust(t, err)
		_, err = conn.Read(make([]byte, 1))
		nhspMust(t, err)
		readers = append(readers, conn)
	}
	h.send(chunks, 100, 200)
	// More than the kernel buffers: so the snapshot was still being served while those ACKs came.
	_, err := io.CopyN(io.Discard, readers[0], 100*64<<10)
	nhspMust(t, err)
	h.Stop()
}
