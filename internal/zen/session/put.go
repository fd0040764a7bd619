// Puts and deletes: this session's own, and its neighbours'.

package session

import (
	"cmp"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/codec"
	"slimhub/internal/zen/link"
)

var priorities = [...]codec.Priority{api.Normal: codec.Data, api.Urgent: codec.InteractiveHigh, api.Bulk: codec.DataLow}

func wireQoS(qos api.QoS) codec.QoS {
	wire := codec.QoS(priorities[qos.Priority])
	if qos.Block {
		wire |= codec.Block
	}
	if qos.Flush {
		wire |= codec.Express
	}
	return wire
}

// Put implements [api.Session].
func (s *Session) Put(key, payload, attachment []byte, qos api.QoS) error {
	reach := everyGateway
	if qos.Local {
		reach = noUplink
	} else if qos.OnlyToSubscribers {
		reach = declaredOnly
	}
	return s.push(&codec.Message{Kind: codec.Push, QoS: wireQoS(qos), Key: key, Payload: payload, Attachment: attachment}, reach)
}

// Delete implements [api.Session].
func (s *Session) Delete(key []byte) error {
	return s.push(&codec.Message{Kind: codec.Push, QoS: wireQoS(api.QoS{Block: true}), Key: key, Delete: true}, everyGateway)
}

// PutBatch implements [api.Session].
func (s *Session) PutBatch(b *api.Batch, qos api.QoS) (firstErr error) {
	defer b.Reset()
	left, flush := b.Len(), qos.Flush
	for sample := range b.All() {
		left--
		qos.Flush = flush && left == 0
		firstErr = cmp.Or(firstErr, s.Put(sample.Key, sample.Payload, sample.Attachment, qos))
	}
	return firstErr
}

func (s *Session) push(m *codec.Message, reach reach) error {
	if s.closed.Load() {
		return api.ErrClosed
	}
	if err := checkOwnKey(m.Key); err != nil {
		return err
	}
	var room [4]*neighbour
	_, remote := s.destinations(codec.Subscriber, m.Key, nil, reach, nil, room[:0])
	forward(m, remote, link.Wait)
	return nil
}

func (n *neighbour) onPush(m *codec.Message, oversized bool) {
	if !n.allows(access.Ingress, ruleMessage(m), m.Key) {
		return
	}
	s := n.session
	var localRoom [4]*callback
	var remoteRoom [4]*neighbour
	local, remote := s.destinations(codec.Subscriber, m.Key, n, everyGateway, localRoom[:0], remoteRoom[:0])
	sample := api.Sample{Key: m.Key, Payload: m.Payload, Attachment: m.Attachment, Delete: m.Delete, Local: !n.isUplink()}
	if oversized || int64(len(m.Payload)) > s.config.MaxPayloadBytes {
		sample.Payload, sample.Oversized = nil, true
	}
	for _, c := range local {
		if c.running.TryRLock() {
			c.sample(sample)
			c.running.RUnlock()
		}
	}
	if !oversized {
		forward(m, remote, link.Relay)
	} else if len(local) == 0 {
		s.events.drop(n, "it is too large to pass on")
	}
}

func forward(m *codec.Message, remote []*neighbour, wait link.WhenFull) {
	whenFull := link.Drop
	if m.QoS&codec.Block != 0 {
		whenFull = wait
	}
	// With several links, writing here saves a goroutine for each.
	flush := m.QoS&codec.Express != 0 || len(remote) > 1
	for _, to := range remote {
		if to.allows(access.Egress, ruleMessage(m), m.Key) {
			_ = to.send(m, whenFull, flush) // a drop is counted, and so is the end of a link
		}
	}
}
