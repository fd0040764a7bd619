package consume

import (
	"bytes"
	"context"
	"math"
	"testing"

	"slimhub/client/internal/source"
	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

func TestTheTwoBuffersOfAConsumerShareTheirMemory(t *testing.T) {
	const count = 8
	var in inbox
	add := func(filler byte) {
		in.add(Delivery{Chunk: source.Chunk{Payload: bytes.Repeat([]byte{filler}, blockBytes/2)}}, math.MaxInt64)
	}
	for n := range count {
		add(byte(n))
	}
	for n, d := range in.collect() {
		add(0xff)
		if bytes.Count(d.Payload, []byte{byte(n)}) != len(d.Payload) {
			t.Fatalf("chunk %d was overwritten before it was handled", n)
		}
		in.release(n + 1)
	}
	if blocks := len(in.spare) + len(in.waiting.blocks) + len(in.inHand.blocks); blocks != count/2+1 {
		t.Errorf("%d blocks, for chunks that fill %d", blocks, count/2)
	}
}

// A pushingSession lets the test push, and counts the bytes that are put.
type pushingSession struct {
	reach.Session
	push     func(zen.Sample)
	putBytes int
}

func (s *pushingSession) Subscribe(_ string, handle func(zen.Sample)) (*zen.Declaration, error) {
	s.push = handle
	return &zen.Declaration{}, nil
}

func (s *pushingSession) Put(_, payload, _ []byte, _ zen.QoS) error {
	s.putBytes += len(payload)
	return nil
}

// There is no goroutine or network here, whose allocations would blur the count.
func TestAChunkAllocatesNothingFromItsPushToItsConfirmation(t *testing.T) {
	const count, runs = 300, 100
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	session, c := &pushingSession{}, Start(ctx, &reach.Hubs{}, Options{BufferBytes: 1 << 20})
	c.found(&reach.Sighting{Identity: reach.Identity{Hub: "a"}, Endpoint: &reach.Endpoint{Session: session}})
	sample := zen.Sample{Key: wire.AppendDeliveryKey(nil, "a", wire.ID{}), Payload: make([]byte, 100), Attachment: wire.AppendAttachment(nil, 1, 1)}
	round := func() {
		for range count {
			session.push(sample)
		}
		deliveries, _ := c.Next() // a failure shows in the confirmations
		c.Release(len(deliveries))
		c.Confirm(deliveries, nil)
	}
	round() // AllocsPerRun warms one buffer, and this the other
	allocations := testing.AllocsPerRun(runs, round)
	c.putConfirmations()
	if allocations != 0 || session.putBytes != (runs+2)*count*wire.IDBytes {
		t.Errorf("%v allocations for %d chunks, and %d bytes of confirmations", allocations, count, session.putBytes)
	}
}

func (*pushingSession) Network() zen.Network { return zen.Network{} }
