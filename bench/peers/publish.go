// Senders for JetStream. Client and server share the cores, so these do as little as the protocol allows.

package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"slimhub/bench/internal/rig"
)

// message is reused for every chunk: publishing copies it.
type message struct{ nats.Msg }

func newMessage() *message { return &message{nats.Msg{Subject: subject, Header: nats.Header{}}} }

func (m *message) fill(id rig.ID, payload []byte) *nats.Msg {
	m.Header.Set(jetstream.MsgIDHeader, hex.EncodeToString(id[:]))
	m.Data = payload
	return &m.Msg
}

// publisher sends single messages, or atomic batches, without waiting for the one before.
type publisher struct {
	*rig.Window
	conn    *nats.Conn
	message *message
	// inbox starts the subject of each reply, which ends with the number of chunks that it answers.
	inbox string

	batchChunks int
	// batches counts those committed so far, and staged counts the chunks sent in the open one.
	batches, staged int

	// heldID and heldPayload are the newest chunk. It waits for the next or for Flush, since only a batch's last message can commit it.
	heldID      rig.ID
	heldPayload []byte
}

func newPublisher(conn *nats.Conn, inFlight, batchChunks int) rig.Sender {
	p := &publisher{Window: rig.NewWindow(inFlight), conn: conn, inbox: conn.NewInbox() + ".", message: newMessage(), batchChunks: batchChunks}
	rig.Get(conn.Subscribe(p.inbox+"*", p.answered))
	return p
}

func (p *publisher) answered(reply *nats.Msg) {
	count, err := strconv.Atoi(strings.TrimPrefix(reply.Subject, p.inbox))
	if !bytes.HasPrefix(reply.Data, []byte(`{"stream"`)) || bytes.Contains(reply.Data, []byte(`"duplicate"`)) {
		err = fmt.Errorf("JetStream did not store a chunk: %s %v", reply.Data, reply.Header)
	}
	p.Leave(count, err)
}

func (p *publisher) Send(ctx context.Context, id rig.ID, payload []byte) error {
	if err := p.Enter(ctx, 1); err != nil {
		return err
	}
	if err := p.publishHeld(false); err != nil {
		return err
	}
	p.heldID, p.heldPayload = id, payload
	if p.staged+1 == p.batchChunks {
		return p.publishHeld(true)
	}
	return nil
}

func (p *publisher) publishHeld(last bool) error {
	if p.heldPayload == nil {
		return nil
	}
	message := p.message.fill(p.heldID, p.heldPayload)
	p.heldPayload, message.Reply = nil, ""
	p.staged++
	if p.batchChunks > 1 {
		message.Header.Set(jetstreamext.BatchIDHeader, p.inbox+strconv.Itoa(p.batches))
		message.Header.Set(jetstreamext.BatchSeqHeader, strconv.Itoa(p.staged))
		if last {
			message.Header.Set(jetstreamext.BatchCommitHeader, "1")
			defer message.Header.Del(jetstreamext.BatchCommitHeader)
		}
	}
	if last {
		message.Reply = p.inbox + strconv.Itoa(p.staged)
		p.batches, p.staged = p.batches+1, 0
	}
	return p.conn.PublishMsg(message)
}

func (p *publisher) Flush(ctx context.Context) error {
	if err := p.publishHeld(true); err != nil {
		return err
	}
	return p.Window.Flush(ctx)
}

func (p *publisher) Close() error {
	p.conn.Close()
	return nil
}

// flowPublisher is the makers' client for fast ingest. Each Flush ends one batch.
type flowPublisher struct {
	js       jetstream.JetStream
	inFlight int
	message  *message
	batch    jetstreamext.FastPublisher
}

func (f *flowPublisher) Send(ctx context.Context, id rig.ID, payload []byte) (err error) {
	if f.batch == nil {
		acksOut := min(4, f.inFlight)
		f.batch, err = jetstreamext.NewFastPublisher(f.js, jetstreamext.FastPublishFlowControl{
			Flow: uint16(f.inFlight / acksOut), MaxOutstandingAcks: uint16(acksOut), AckTimeout: 30 * time.Second,
		})
		if err != nil {
			return err
		}
	}
	if _, err := f.batch.AddMsg(f.message.fill(id, payload)); err != nil {
		return err
	}
	return ctx.Err()
}

func (f *flowPublisher) Flush(ctx context.Context) error {
	if f.batch == nil {
		return nil
	}
	_, err := f.batch.Close(ctx)
	f.batch = nil
	return err
}

func (f *flowPublisher) Close() error {
	f.js.Conn().Close()
	return nil
}
