// NATS JetStream: the real server, one file-backed stream with de-duplication by message id, and its consumer.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"slimhub/bench/internal/rig"
)

// One subject for all chunks, since a subject for each would grow the stream's index.
const streamName, subject = "chunks", "chunks"

// publishing is a way to put messages into a stream.
type publishing int

const (
	singly  publishing = iota // singly gets an ACK for each message.
	atomic                    // atomic gets one ACK for each batch, and under sync_interval: always one sync.
	flowing                   // flowing is fast ingest, which gets an ACK for every so many messages.
)

type jetStream struct {
	*rig.Process
	usual, fastest publishing
	options        []nats.Option
}

func jetStreamPeer(syncAlways bool, usual publishing) func(place) server {
	return func(at place) server {
		js := &jetStream{usual: usual, fastest: flowing, options: []nats.Option{nats.NoReconnect()}}
		sync := ""
		if syncAlways {
			sync, js.fastest = "sync_interval: always", atomic
		}
		addr, config := rig.FreeAddr(), filepath.Join(at.dir, "nats.conf")
		const settings = "listen: %q\njetstream {\nstore_dir: %q\nlimits { batch { max_msgs: 1024, max_inflight_per_stream: 1000 } }\n%s\n}\n"
		text := fmt.Appendf(nil, settings, addr, at.dir, sync)
		if c := at.tls; c != nil {
			text = fmt.Appendf(text, "tls { verify: true, ca_file: %q, cert_file: %q, key_file: %q }\n", c.CertificateFile, c.server.CertificateFile, c.server.KeyFile)
			js.options = append(js.options, nats.RootCAs(c.CertificateFile), nats.ClientCert(c.client.CertificateFile, c.client.KeyFile))
		}
		rig.Must(os.WriteFile(config, text, 0o644))
		js.Process = &rig.Process{Addr: addr, Command: []string{filepath.Join(at.tools, "nats-server"), "--config", config}}
		return server{js, js.Process}
	}
}

func (j *jetStream) dial() jetstream.JetStream {
	return rig.Get(jetstream.New(rig.Get(nats.Connect(j.Addr, j.options...))))
}

func (j *jetStream) Connect(ctx context.Context, options rig.SenderOptions) rig.Sender {
	js, way := j.dial(), j.usual
	if options.Fastest {
		way = j.fastest
	}
	// De-duplication is on by default, over the last two minutes.
	rig.Get(js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject},
		Storage: jetstream.FileStorage, MaxBytes: capacityBytes, Discard: jetstream.DiscardOld,
		AllowAtomicPublish: way == atomic, AllowBatchPublish: way == flowing,
	}))
	switch way {
	case atomic:
		return newPublisher(js.Conn(), options.InFlight, max(1, options.InFlight/2))
	case flowing:
		return &flowPublisher{js: js, inFlight: options.InFlight, message: newMessage()}
	default:
		return newPublisher(js.Conn(), options.InFlight, 1)
	}
}

// Consume confirms in the cheapest way that JetStream has: one acknowledgement stands for all before it.
func (j *jetStream) Consume(ctx context.Context, tally *rig.Tally) {
	const window, confirmEvery = 1024, 128
	js := j.dial()
	defer js.Conn().Close()
	consumer := rig.Get(js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: "consumer", AckPolicy: jetstream.AckAllPolicy, MaxAckPending: window,
	}))
	// The limit in bytes keeps large chunks from overrunning the connection's buffer.
	messages := rig.Get(consumer.Messages(jetstream.PullMaxBytes(16 << 20)))
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for count := 1; ; count++ {
		message, err := messages.Next()
		if err == nil && count%confirmEvery == 0 {
			err = message.Ack()
		}
		if err != nil {
			rig.Must(errors.Join(ctx.Err(), err))
		}
		tally.Add(message.Data())
	}
}

func (j *jetStream) Stored(ctx context.Context) int64 {
	js := j.dial()
	defer js.Conn().Close()
	return int64(rig.Get(js.Stream(ctx, streamName)).CachedInfo().State.LastSeq)
}
