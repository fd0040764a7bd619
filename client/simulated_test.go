// A stand-in for Zenoh between one stage and its clients, with no socket. It lets the tests
// that must wait out a timeout run on the simulated time of testing/synctest.

package client_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/zen"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/keyexpr"
)

// simulate runs a test on simulated time. Its stages must come from newSimulatedStage.
func simulate(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// simulatedStages maps an endpoint to its *simulatedNet. Any other is dialled for real.
var simulatedStages sync.Map

func init() {
	openReal := reach.Open
	reach.Open = func(o zen.Options) (reach.Session, error) {
		if net, ok := simulatedStages.Load(o.Connect[0]); ok {
			return net.(*simulatedNet).join()
		}
		return openReal(o)
	}
}

// A simulatedNet delivers every message in order, from one goroutine.
type simulatedNet struct {
	messages chan func()
	// hidesQueryables makes clients poll, as they do on zenoh-c.
	hidesQueryables atomic.Bool
	// bytesPerSecond, if set, slows down the chunks that are sent. drops counts the calls of drop.
	bytesPerSecond, drops atomic.Int64
	arrivedBytes          atomic.Uint64

	mu       sync.Mutex
	declared []*declared
	watches  map[string]func(bool)
	refusal  error // refusal fails each attempt to connect.
}

type declared struct {
	by       *simulatedSession
	key      string
	onSample func(zen.Sample)
	onQuery  func(zen.Query)
	onChange func(key string, present bool)
}

func newSimulatedNet(t *testing.T, endpoint string) *simulatedNet {
	ended := make(chan struct{})
	n := &simulatedNet{messages: make(chan func(), 1<<14), watches: map[string]func(bool){}}
	simulatedStages.Store(endpoint, n)
	t.Cleanup(func() {
		simulatedStages.Delete(endpoint)
		close(ended)
	})
	go func() {
		for {
			select {
			case deliver := <-n.messages:
				deliver()
			case <-ended:
				return
			}
		}
	}()
	return n
}

// drop loses the puts that are on their way, and any during the outage.
func (n *simulatedNet) drop(outage time.Duration) {
	n.drops.Add(1)
	time.Sleep(outage)
	n.drops.Add(1)
}

// crosses takes a put's time, and reports whether it got across.
func (n *simulatedNet) crosses(bytes int, dropsBefore int64) bool {
	for rate := int(n.bytesPerSecond.Load()); rate > 0 && bytes > rate && n.drops.Load() == dropsBefore; bytes -= rate {
		time.Sleep(time.Second)
	}
	return n.drops.Load() == dropsBefore && dropsBefore%2 == 0
}

func (n *simulatedNet) join() (*simulatedSession, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return &simulatedSession{net: n}, n.refusal
}

func (n *simulatedNet) matching(key string, except *simulatedSession) []*declared {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.declared), func(d *declared) bool { return d.by == except || !keyexpr.Intersects(d.key, key) })
}

// change edits the declarations, and tells the watches.
func (n *simulatedNet) change(edit func([]*declared) []*declared) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.declared = edit(n.declared)
	for key, changed := range n.watches {
		matched := slices.ContainsFunc(n.declared, func(d *declared) bool { return d.onSample != nil && keyexpr.Intersects(d.key, key) })
		n.messages <- func() { changed(matched) }
	}
}

type simulatedSession struct {
	api.Session // The calls that are not written below are not used.
	net         *simulatedNet
}

func (s *simulatedSession) declare(d *declared) (*zen.Declaration, error) {
	s.net.change(func(all []*declared) []*declared { return append(all, d) })
	s.net.announce(d, true)
	return &zen.Declaration{Close: func() {
		s.undeclare(func(other *declared) bool { return other == d })
		s.net.announce(d, false)
	}}, nil
}

func (s *simulatedSession) undeclare(ends func(*declared) bool) {
	s.net.change(func(all []*declared) []*declared { return slices.DeleteFunc(all, ends) })
}

func (s *simulatedSession) Subscribe(key string, handle func(zen.Sample)) (*zen.Declaration, error) {
	return s.declare(&declared{by: s, key: key, onSample: handle})
}

func (s *simulatedSession) Serve(key string, handle func(zen.Query)) (*zen.Declaration, error) {
	return s.declare(&declared{by: s, key: key, onQuery: handle})
}

func (s *simulatedSession) WatchSubscribers(key string, changed func(bool)) (*zen.Declaration, error) {
	s.net.mu.Lock()
	defer s.net.mu.Unlock()
	s.net.watches[key] = changed
	return nil, nil
}

func (s *simulatedSession) WatchQueryables(key string, changed func(string, bool)) (*zen.Declaration, error) {
	if s.net.hidesQueryables.Load() {
		return nil, errors.ErrUnsupported
	}
	for _, d := range s.net.matching(key, s) {
		if d.onQuery != nil {
			s.net.messages <- func() { changed(d.key, true) }
		}
	}
	return s.declare(&declared{by: s, key: key, onChange: changed})
}

// announce tells the watches on queryables of a declaration.
func (n *simulatedNet) announce(d *declared, present bool) {
	for _, watch := range n.matching(d.key, d.by) {
		if d.onQuery != nil && watch.onChange != nil {
			n.messages <- func() { watch.onChange(d.key, present) }
		}
	}
}

func (s *simulatedSession) Put(key, payload, attachment []byte, _ zen.QoS) error {
	sample := zen.Sample{Key: bytes.Clone(key), Payload: bytes.Clone(payload), Attachment: bytes.Clone(attachment)}
	deliver := func() {
		for _, d := range s.net.matching(string(sample.Key), s) {
			if d.onSample != nil {
				d.onSample(sample)
			}
		}
	}
	// A slow link is slow only toward the stage.
	if !bytes.Contains(key, []byte("/in/")) && s.net.bytesPerSecond.Load() > 0 {
		go deliver()
		return nil
	}
	drops := s.net.drops.Load()
	s.net.messages <- func() {
		if s.net.crosses(len(sample.Payload), drops) {
			deliver()
		}
	}
	return nil
}

func (s *simulatedSession) Ask(r zen.Request, handle func(zen.Reply), done func()) error {
	asker := &simulatedAsker{handle: handle, done: done}
	query := zen.Query{Key: []byte(r.Key), Parameters: []byte(r.Parameters), Payload: bytes.Clone(r.Payload), Keeper: asker}
	s.net.messages <- func() {
		defer asker.Keep().Finish()
		for _, d := range s.net.matching(r.Key, s) {
			if d.onQuery != nil {
				d.onQuery(query)
			}
		}
	}
	return nil
}

func (s *simulatedSession) Get(ctx context.Context, r zen.Request, handle func(zen.Reply)) error {
	return api.Get(ctx, s, r, handle)
}

func (s *simulatedSession) Network() zen.Network {
	return zen.Network{UplinkInBytes: s.net.arrivedBytes.Load()}
}

func (s *simulatedSession) Close() error {
	s.undeclare(func(d *declared) bool { return d.by == s })
	return nil
}

type simulatedAsker struct {
	handle func(zen.Reply)
	done   func()
	open   atomic.Int32
}

func (a *simulatedAsker) Keep() zen.Asker {
	a.open.Add(1)
	return a
}

func (a *simulatedAsker) Finish() {
	if a.open.Add(-1) == 0 {
		a.done()
	}
}

func (a *simulatedAsker) FinishThen(left func(bool)) {
	a.Finish()
	left(true)
}

func (a *simulatedAsker) Reply(key, payload, attachment []byte) error {
	a.handle(zen.Reply{Key: string(key), Payload: payload, Attachment: attachment})
	return nil
}

func (a *simulatedAsker) Refuse(reason string) error {
	a.handle(zen.Reply{Payload: []byte(reason), IsError: true})
	return nil
}
