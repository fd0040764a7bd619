// The processes at the ends of a link. Those at which chunks become safe print the total of their bytes as it grows.

package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"iter"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"slimhub/client"
)

const hubID = "edge"

// Each role gets the size of a chunk, their number, and then its own arguments.
var roles = map[string]func(args []string){
	"fill":        func(args []string) { send(args, new(atomic.Int64)) },
	"send":        sendAndStay,
	"push":        func(args []string) { consume(args, false) },
	"take":        func(args []string) { consume(args, true) },
	"tcp-write":   writeTCP,
	"tcp-read":    readTCP,
	"nats-fill":   fillNATS,
	"nats-source": sourceNATS,
}

var ctx = context.Background()

// printed returns a total that is printed soon after each change.
func printed() *atomic.Int64 {
	total := new(atomic.Int64)
	go func() {
		last := int64(0)
		for range time.Tick(20 * time.Millisecond) {
			if now := total.Load(); now != last {
				fmt.Println(now)
				last = now
			}
		}
	}()
	return total
}

func chunkBytes(args []string) int64 { return must(strconv.ParseInt(args[0], 10, 64)) }

// backlog yields chunks that cannot be compressed, under ids that begin with a count.
func backlog(args []string) iter.Seq2[client.ID, []byte] {
	return func(yield func(client.ID, []byte) bool) {
		var id client.ID
		must(rand.Read(id[:]))
		payload := make([]byte, chunkBytes(args))
		for n := range must(strconv.ParseUint(args[1], 10, 64)) {
			binary.BigEndian.PutUint64(id[:], n)
			must(rand.Read(payload))
			if !yield(id, payload) {
				return
			}
		}
	}
}

func options(args []string) client.Options {
	return client.Options{Connect: args[2:], Hubs: []string{hubID}}
}

func send(args []string, total *atomic.Int64) {
	size := chunkBytes(args)
	sender := must(client.NewSender(client.SenderOptions{Options: options(args), OnResult: func(_ client.ID, err error) {
		check(err)
		total.Add(size)
	}}))
	for id, payload := range backlog(args) {
		check(sender.Send(ctx, id, payload))
	}
	check(sender.Flush(ctx))
}

// sendAndStay does not end, or its last total might go unprinted.
func sendAndStay(args []string) {
	send(args, printed())
	select {}
}

func consume(args []string, shared bool) {
	total, seen := printed(), make([]bool, must(strconv.Atoi(args[1])))
	check(client.Consume(ctx, client.ConsumerOptions{Options: options(args), Shared: shared}, func(chunks []client.Chunk) error {
		for _, chunk := range chunks {
			if n := binary.BigEndian.Uint64(chunk.ID[:]); !seen[n] {
				seen[n] = true
				total.Add(int64(len(chunk.Payload)))
			}
		}
		return nil
	}))
}

// roomy gives a socket buffers beyond the kernel's limits, so that only the link holds a bare stream back.
func roomy(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		check(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUFFORCE, 32<<20))
		check(syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUFFORCE, 32<<20))
	})
}

// writeTCP dials again at once when its connection is dropped.
func writeTCP(args []string) {
	for block := make([]byte, 64<<10); ; time.Sleep(10 * time.Millisecond) {
		conn, err := (&net.Dialer{Control: roomy}).Dial("tcp", args[2]+":7000")
		for err == nil {
			_, err = conn.Write(block)
		}
	}
}

func readTCP([]string) {
	total, listener := printed(), must((&net.ListenConfig{Control: roomy}).Listen(ctx, "tcp", ":7000"))
	for {
		conn := must(listener.Accept())
		go func() {
			for block := make([]byte, 256<<10); ; {
				size, err := conn.Read(block)
				if err != nil {
					return
				}
				total.Add(int64(size))
			}
		}()
	}
}

// stream creates one on this host's server, once that reaches the edge's JetStream.
func stream(config jetstream.StreamConfig) (jetstream.JetStream, jetstream.Stream) {
	conn := must(nats.Connect(nats.DefaultURL, nats.RetryOnFailedConnect(true), nats.ReconnectWait(100*time.Millisecond), nats.MaxReconnects(-1)))
	for { // A source that does not answer at once is tried again only after many seconds.
		if _, err := conn.Request("$JS.edge.API.INFO", nil, 5*time.Second); err == nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	js := must(jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(1<<20), jetstream.WithDefaultTimeout(time.Minute)))
	return js, must(js.CreateStream(ctx, config))
}

func fillNATS(args []string) {
	js, _ := stream(jetstream.StreamConfig{Name: "edge", Subjects: []string{"chunks"}})
	unanswered := int64(0)
	for _, payload := range backlog(args) {
		must(js.PublishAsync("chunks", payload))
		if unanswered += int64(len(payload)); unanswered >= 4<<20 {
			<-js.PublishAsyncComplete()
			unanswered = 0
		}
	}
	<-js.PublishAsyncComplete()
}

func sourceNATS(args []string) {
	_, centre := stream(jetstream.StreamConfig{Name: "centre", Sources: []*jetstream.StreamSource{{Name: "edge", Domain: "edge"}}})
	total := printed()
	for range time.Tick(100 * time.Millisecond) {
		total.Store(int64(must(centre.Info(ctx)).State.Msgs) * chunkBytes(args))
	}
}
