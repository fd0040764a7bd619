// A sender that knows no batches: one put for each chunk on the shared key, and every ACK heard.

package rig

import (
	"context"
	"fmt"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// plainSender sends nothing twice, so a lost put or ACK shows as a benchmark that is stuck.
type plainSender struct {
	*Window
	session *zen.Session
	key     []byte
}

func newPlainSender(endpoint string, inFlight int) Sender {
	p := &plainSender{Window: NewWindow(inFlight), session: Get(zen.Open(zen.Options{Mode: "client", Connect: []string{endpoint}}))}
	Get(p.session.Subscribe("slim/sync/ack/*", func(zen.Sample) { p.Leave(1, nil) }))
	Get(p.session.Subscribe("slim/sync/nack/*", func(s zen.Sample) { p.Leave(1, fmt.Errorf("refused: %s", s.Payload)) }))
	return p
}

func (p *plainSender) Send(ctx context.Context, id ID, payload []byte) error {
	if err := p.Enter(ctx, 1); err != nil {
		return err
	}
	p.key = append(append(p.key[:0], "slim/sync/chunks/"...), wire.FormatID(id)...)
	return p.session.Put(p.key, payload, nil, zen.QoS{Block: true})
}

func (p *plainSender) Close() error { return p.session.Close() }
