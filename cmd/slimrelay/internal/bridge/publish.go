// The far end: publish each sample once someone subscribes to its key.

package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/cmd/slimrelay/internal/stream"
	"slimhub/internal/vfs/tree"
	"slimhub/internal/wakeup"
	"slimhub/internal/zen"
	"slimhub/internal/zen/keyexpr"
)

const (
	// watchesMax bounds the keys whose subscribers are watched, since each sample may have a key of its own.
	watchesMax = 256
	// answerPatience is how long a new watch waits for a router to say who subscribes.
	answerPatience = 100 * time.Millisecond
)

// A Publisher is the stream.Output for samples.
type Publisher struct {
	keys    []string
	name    string
	session *zen.Session
	store   *store.Store
	watches map[string]*watch
	// held has, by the name of each stream that waits for a subscriber, the watch that it waits on.
	held map[string]*watch
	// refused has the streams of which a sample has been set aside.
	refused map[string]bool
}

type watch struct {
	declaration *zen.Declaration
	subscribed  atomic.Bool
	reported    bool
}

// NewPublisher opens the local session. It takes the named stream, or every one if name is empty.
func NewPublisher(ctx context.Context, local Local, name string, s *store.Store) (*Publisher, error) {
	session, err := local.open(ctx, s.Log)
	if err != nil {
		return nil, err
	}
	return &Publisher{
		keys: local.Keys, name: name, session: session, store: s,
		watches: map[string]*watch{}, held: map[string]*watch{}, refused: map[string]bool{},
	}, nil
}

// Close sends what Zenoh has queued.
func (p *Publisher) Close() error { return p.session.Close() }

// Check refuses all but streams of samples.
func (p *Publisher) Check(name string, kind format.Kind) error {
	if kind != format.Samples || p.name != "" && name != p.name {
		return fmt.Errorf("%w: it is part of stream %q", stream.ErrNotOurs, name)
	}
	return nil
}

// Waits reports whether the stream's next sample has no subscriber.
func (p *Publisher) Waits(name string) bool {
	w := p.held[name]
	return w != nil && !w.subscribed.Load()
}

// Write publishes samples up to the first that nobody subscribes to.
func (p *Publisher) Write(name string, data []byte) (taken int, err error) {
	delete(p.held, name)
	for taken < len(data) {
		sample, err := format.ParseSample(data[taken:])
		if err != nil {
			return len(data), p.setAside(name, data[taken:], "a sample is malformed")
		}
		encoded := data[taken:][:sample.EncodedBytes()]
		if keyexpr.Check(sample.Key) != nil || !anyIncludes(p.keys, sample.Key) || anyIntersects(hubKeys, sample.Key) {
			err = p.setAside(name, encoded, fmt.Sprintf("the key %.200q is outside --publish", sample.Key))
		} else {
			err = p.publish(name, sample)
		}
		if err != nil || p.held[name] != nil {
			return taken, err
		}
		taken += len(encoded)
	}
	return taken, nil
}

// publish puts the sample, or else holds its stream.
func (p *Publisher) publish(name string, sample format.Sample) error {
	w, err := p.watch(string(sample.Key))
	if errors.Is(err, zen.ErrClosed) {
		return err
	} else if err != nil { // as for a key that is too long for this engine
		return p.setAside(name, sample.Append(nil), err.Error())
	}
	if !w.subscribed.Load() {
		if !w.reported {
			p.store.Log.Warn("holding a stream until someone subscribes", "stream", name, "key", string(sample.Key))
		}
		p.held[name], w.reported = w, true
		return nil
	}
	w.reported = false
	if sample.Delete {
		return p.session.Delete(sample.Key)
	}
	return p.session.Put(sample.Key, sample.Payload, sample.Attachment, zen.QoS{Block: true})
}

func (p *Publisher) watch(key string) (w *watch, err error) {
	if known := p.watches[key]; known != nil {
		return known, nil
	}
	if len(p.watches) >= watchesMax {
		for _, old := range p.watches {
			old.declaration.Close()
		}
		clear(p.watches)
		clear(p.held) // each stream tries again, and makes a new watch
	}
	w = &watch{}
	answered := make(chan struct{}, 1)
	w.declaration, err = p.session.WatchSubscribers(key, func(matching bool) {
		w.subscribed.Store(matching)
		wakeup.Send(answered)
	})
	if err != nil {
		return nil, fmt.Errorf("watching for subscribers to %.200q: %w", key, err)
	}
	p.watches[key] = w
	select {
	case <-answered:
	case <-time.After(answerPatience):
	}
	return w, nil
}

func (p *Publisher) setAside(name string, encoded []byte, cause string) error {
	path := name + ".samples"
	if !p.refused[name] {
		p.refused[name] = true
		p.store.Problem("stream %q: %s. Such samples are not published, and are kept in %s", name, cause, p.store.Aside.Path(path))
	}
	return tree.WriteFile(p.store.Aside, path, os.O_APPEND, encoded)
}
