// Replies to gets. A reply cannot be dropped: it waits while the asker's link is full.
// So replies leave from pools of goroutines, in which a stuck asker holds only its own.

package zenoh

import (
	"encoding/json"
	"errors"
	"sync"
	"time"

	"slimhub/hub"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

const (
	slowAfter       = 100 * time.Millisecond
	malformedPrefix = "malformed: "
)

var errStopping = errors.New("the hub is stopping")

// A refusal is a reason of the contract, as the text of an error reply.
type refusal hub.Refusal

func (r refusal) Error() string { return string(r) }

type reply struct {
	asker zen.Asker
	send  func() error // send answers the asker. If it fails, the error is the answer.
}

// A replyPool has goroutines only while it has replies to send.
type replyPool struct {
	// open has a token for each get that is admitted and not finished.
	open chan struct{}
	// commonPlaces of those are for anyone. The rest are spare, for links that have few gets open.
	commonPlaces int
	// slow has a token for each goroutine that has given up its place, after slowAfter
	// on one reply. So a pool uses little memory at full speed, and a few stuck askers do not fill it.
	slow chan struct{}

	mu sync.Mutex
	// ready has the replies that wait for a goroutine, and idle counts the goroutines that may yet be started.
	ready []reply
	idle  int
}

// newReplyPool bounds the goroutines at work, those that are stuck beside them, and the open gets, but for a quarter more to spare.
func newReplyPool(workersMax, slowMax, openMax int) *replyPool {
	return &replyPool{open: make(chan struct{}, openMax+openMax/4), commonPlaces: openMax, slow: make(chan struct{}, slowMax), idle: workersMax}
}

// reserve gives a spare place only to a link that has no more gets open than there are places left.
// So a link that has filled the pool keeps out no other, and the next to try gets half of what is spare.
func (p *replyPool) reserve(q zen.Query) bool {
	used := len(p.open)
	return (used < p.commonPlaces || 0 < q.OpenGets && q.OpenGets <= cap(p.open)-used) && tryAdd(p.open)
}

// submit queues the reply to a get that has a place reserved in p.
func (p *replyPool) submit(asker zen.Asker, send func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ready = append(p.ready, reply{asker, send})
	if p.idle > 0 {
		p.idle--
		go p.work()
	}
}

func (p *replyPool) work() {
	for r, ok := p.next(); ok; r, ok = p.next() {
		if replaced := p.answerOrBeReplaced(r); replaced {
			<-p.slow
			return
		}
	}
}

// next takes the oldest reply. If there is none, the caller's goroutine must end.
func (p *replyPool) next() (r reply, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.ready) == 0 {
		p.ready = nil // lets go of what a burst has made it grow to
		p.idle++
		return r, false
	}
	r, p.ready[0] = p.ready[0], reply{}
	p.ready = p.ready[1:]
	return r, true
}

// answerOrBeReplaced answers r, and reports whether another goroutine has taken over meanwhile.
func (p *replyPool) answerOrBeReplaced(r reply) bool {
	if cap(p.slow) == 0 {
		p.answer(r)
		return false
	}
	replaced := make(chan bool, 1)
	timer := time.AfterFunc(slowAfter, func() {
		hasRoom := tryAdd(p.slow)
		replaced <- hasRoom
		if hasRoom {
			p.work()
		}
	})
	p.answer(r)
	return !timer.Stop() && <-replaced
}

func (p *replyPool) answer(r reply) {
	if err := r.send(); err != nil {
		_ = r.asker.Refuse(err.Error()) // fails only if the asker has gone
	}
	r.asker.Finish()
	<-p.open
}

// drain waits until every open get is finished, and admits no more.
func (p *replyPool) drain() {
	for range cap(p.open) {
		p.open <- struct{}{}
	}
}

// tryAdd takes a place in a channel that counts places, and reports whether one was free.
func tryAdd(tokens chan<- struct{}) bool {
	select {
	case tokens <- struct{}{}:
		return true
	default:
		return false
	}
}

// admit keeps q open for one submit to p. If p is full, it refuses q as busy.
func (f *Front) admit(p *replyPool, q zen.Query) (zen.Asker, bool) {
	if !p.reserve(q) {
		f.refuse(q, wire.ReasonBusy)
		return nil, false
	}
	return q.Keep(), true
}

// answerLater has a goroutine of p answer q.
func (f *Front) answerLater(p *replyPool, q zen.Query, answer func(zen.Asker) error) {
	asker, ok := f.admit(p, q)
	if !ok {
		return
	}
	p.submit(asker, func() error {
		if f.closing.Err() != nil {
			return errStopping
		}
		return answer(asker)
	})
}

// refuse answers q with an error, from the callback itself only if there is no other way.
func (f *Front) refuse(q zen.Query, reason string) {
	asker := q.Keep()
	if f.reports.reserve(q) {
		f.reports.submit(asker, func() error { return refusal(reason) })
		return
	}
	_ = asker.Refuse(reason)
	asker.Finish()
}

func replyJSON(asker zen.Asker, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return asker.Reply([]byte(key), text, nil)
}

// askedID is a chunk's id in the letter case of a get. A reply's key must match the get's, so it keeps that case.
type askedID [2 * wire.IDBytes]byte

func askedIDOf(wellFormedKey []byte) askedID {
	return askedID(wellFormedKey[len(wellFormedKey)-len(askedID{}):])
}

// respell rewrites the id that ends key.
func (id askedID) respell(key []byte) []byte { return append(key[:len(key)-len(id)], id[:]...) }
