// Pushing chunks to consumers: choosing between a fresh chunk and a repeat, as the window allows.

package hub

import (
	"context"
	"errors"
	"sync"
	"time"

	"slimhub/segment"
)

// While fresh chunks wait, repeats get up to a quarter of the window, and otherwise up to half.
// So chunks that nobody confirms neither starve the rest nor are starved by them.
const (
	repeatShareBusy = 4
	repeatShareIdle = 2
)

type pusher struct {
	mu           sync.Mutex
	fresh, again cursor
	buffer       []byte
	closed       bool
}

func (p *pusher) close() {
	// A Deliver that is stuck in send, or waits for the writer, keeps its files until the process ends.
	if p.mu.TryLock() {
		defer p.mu.Unlock()
		p.fresh.Close()
		p.again.Close()
		p.closed = true
	}
}

// Push calls send for each chunk that is due, until ctx ends. send may block: only delivery waits.
func (h *Hub) Push(ctx context.Context, send func(Chunk)) {
	ticker := time.NewTicker(min(max(h.options.RedeliverAfter/4, time.Millisecond), monitorInterval))
	defer ticker.Stop()
	for ctx.Err() == nil {
		sent, err := h.Deliver(send)
		if err != nil && !errors.Is(err, errStopped) {
			h.board.readLog.Do(func() { h.log.Error("cannot read the next chunk to deliver; will try again", "error", err) })
		}
		if !sent {
			select {
			case <-h.window.wake:
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

// Deliver sends one chunk, if one is due. Push calls it.
func (h *Hub) Deliver(send func(Chunk)) (sent bool, err error) {
	p, w := &h.pusher, h.window
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed {
		t, ok := w.beginTurn()
		if !ok {
			break
		}
		if t.fresh, t.hasFresh, err = p.fresh.peek(t.freshAfter); err == nil && !t.repeats.empty() {
			t.repeat, t.hasRepeat, err = p.again.peek(t.repeats.after)
		}
		if err != nil {
			break
		}
		from, e, choice := p.fresh, t.fresh, w.choose(t)
		switch choice {
		case nothing:
			return false, nil
		case lookAgain:
			continue
		case sendRepeat:
			from, e = p.again, t.repeat
		}
		chunk, ok, err := from.read(e, &p.buffer)
		if err != nil {
			return false, err
		}
		if ok && w.admit(t, e, choice == sendRepeat) {
			h.board.delivered.Add(1)
			send(chunk)
			return true, nil
		}
	}
	return false, err
}

// turn is what the pusher learns, partly from the disk and so without the window's lock.
type turn struct {
	restarts   uint64
	now        time.Duration
	freshAfter uint64
	repeats    seqRange

	fresh, repeat       segment.Entry
	hasFresh, hasRepeat bool
}

type choice int

const (
	nothing choice = iota
	lookAgain
	sendFresh
	sendRepeat
)

func (w *window) beginTurn() (turn, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.matched.Load() {
		return turn{}, false
	}
	now := w.clock.Elapsed()
	w.lapse(now)
	t := turn{restarts: w.restarts, now: now, freshAfter: w.freshAfter, repeats: w.retries.due(now, w.timeout)}
	return t, w.all.chunks < w.limit.chunks
}

func (w *window) choose(t turn) choice {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.restarts != w.restarts {
		return lookAgain
	}
	next, size := sendFresh, int64(t.fresh.Size)
	switch {
	case t.repeats.empty():
	case !t.hasRepeat || !t.repeats.covers(t.repeat.Seq):
		w.retries.pass = seqRange{}
		return lookAgain
	case w.out[t.repeat.ID] != nil:
		w.retries.pass.after = t.repeat.Seq
		return lookAgain
	case w.repeatEntitled(t):
		next, size = sendRepeat, int64(t.repeat.Size)
	}
	if (next == sendFresh && !t.hasFresh) || !w.fits(size) {
		return nothing
	}
	return next
}

func (w *window) repeatEntitled(t turn) bool {
	size := int64(t.repeat.Size)
	if !t.hasFresh {
		return w.again.chunks == 0 || w.again.within(w.limit, repeatShareIdle, size)
	}
	return w.again.within(w.limit, repeatShareBusy, size) && int64(t.fresh.Size) <= w.limit.bytes-w.limit.bytes/repeatShareBusy
}

func (w *window) admit(t turn, e segment.Entry, again bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.restarts != w.restarts {
		return false
	}
	if again {
		w.retries.pass.after = e.Seq
	} else {
		w.freshAfter = e.Seq
	}
	w.insert(outChunk{id: e.ID, seq: e.Seq, size: int64(e.Size), again: again, since: t.now})
	return true
}
