// NATS JetStream: the real server, one file-backed stream with de-duplication by message id, and its consumer.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"slimhub/bench/internal/rig"
)

// One subject for all chunks, since a subject for each would grow the stream's index.
const streamName, subject = "chunks", "chunks"

// publishing is a way to put messages into a stream.
type publishing int

const (
	singly  publishing = iota // an ACK for each message
	atomic                    // an ACK, and under sync_interval: always one sync, for each batch
	flowing                   // fast ingest: an ACK for every so many messages
)

type jetStream struct {
	*rig.Process
	usual, fastest publishing
	capacityBytes  int64
}

func newJetStream(at place, syncAlways bool, usual publishing) (*jetStream, error) {
	server := &jetStream{usual: usual, fastest: flowing, capacityBytes: at.capacityBytes}
	sync := ""
	if syncAlways {
		sync, server.fastest = "sync_interval: always", atomic
	}
	config := filepath.Join(at.dir, "nats.conf")
	settings := fmt.Sprintf("jetstream {\nstore_dir: %q\nlimits { batch { max_msgs: 1024, max_inflight_per_stream: 1000 } }\n%s\n}\n", at.dir, sync)
	if err := os.WriteFile(config, []byte(settings), 0o644); err != nil {
		return nil, err
	}
	var err error
	server.Process, err = rig.NewProcess(func(addr string) []string {
		host, port, _ := strings.Cut(addr, ":")
		return []string{filepath.Join(at.tools, "nats-server"), "--config", config, "--addr", host, "--port", port}
	})
	return server, err
}

func (j *jetStream) dial() (jetstream.JetStream, error) {
	conn, err := nats.Connect(j.Addr, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

func (j *jetStream) Connect(ctx context.Context, link rig.Link) (rig.Sender, error) {
	js, err := j.dial()
	if err != nil {
		return nil, err
	}
	way := j.usual
	if link.Fastest {
		way = j.fastest
	}
	// De-duplication is on by default, over the last two minutes.
	if _, err := js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject},
		Storage: jetstream.FileStorage, MaxBytes: j.capacityBytes, Discard: jetstream.DiscardOld,
		AllowAtomicPublish: way == atomic, AllowBatchPublish: way == flowing,
	}); err != nil {
		js.Conn().Close()
		return nil, err
	}
	switch way {
	case atomic:
		return newPublisher(js.Conn(), link.InFlight, max(1, link.InFlight/2))
	case flowing:
		return &flowPublisher{js: js, inFlight: link.InFlight, message: newMessage()}, nil
	default:
		return newPublisher(js.Conn(), link.InFlight, 1)
	}
}

// Consume confirms in the cheapest way that JetStream has: one acknowledgement stands for all before it.
func (j *jetStream) Consume(ctx context.Context, tally *rig.Tally) error {
	const window, confirmEvery = 1024, 128
	js, err := j.dial()
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	consumer, err := js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: "consumer", AckPolicy: jetstream.AckAllPolicy, MaxAckPending: window,
	})
	if err != nil {
		return err
	}
	// The limit in bytes keeps large chunks from overrunning the connection's buffer.
	messages, err := consumer.Messages(jetstream.PullMaxBytes(16 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for count := 1; ; count++ {
		message, err := messages.Next()
		if err == nil && count%confirmEvery == 0 {
			err = message.Ack()
		}
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		tally.Add(message.Data())
	}
}

func (j *jetStream) Stored(ctx context.Context) (int64, error) {
	js, err := j.dial()
	if err != nil {
		return 0, err
	}
	defer js.Conn().Close()
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return 0, err
	}
	return int64(stream.CachedInfo().State.LastSeq), nil
}
