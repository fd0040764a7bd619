// Replies to gets. A reply cannot be dropped: it waits while the asker's link is full.
// So replies leave from pools of goroutines, in which a stuck asker holds only its own.

package zenohfront

import (
	"encoding/json"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

type reply struct {
	asker zen.Asker
	send  func() error // its error goes to the asker as an error reply
}

type replyPool struct {
	open  chan struct{} // a token for each get that is admitted and not finished
	ready chan reply    // as large as open, so that submit never blocks
}

func (f *Front) startPool(workers, openMax int) *replyPool {
	p := &replyPool{open: make(chan struct{}, openMax), ready: make(chan reply, openMax)}
	for range workers {
		f.workers.Go(func() { p.work(f.closing.Done()) })
	}
	return p
}

// work sends replies until stop is closed and none is ready.
func (p *replyPool) work(stop <-chan struct{}) {
	for {
		var r reply
		select {
		case r = <-p.ready:
		case <-stop:
			select {
			case r = <-p.ready:
			default:
				return
			}
		}
		if err := r.send(); err != nil {
			_ = r.asker.Refuse(err.Error())
		}
		r.asker.Finish()
		<-p.open
	}
}

func (p *replyPool) reserve() bool {
	select {
	case p.open <- struct{}{}:
		return true
	default:
		return false
	}
}

// submit queues the reply to a get that has a place reserved in p.
func (p *replyPool) submit(asker zen.Asker, send func() error) { p.ready <- reply{asker, send} }

// admit keeps q open for one submit to p. If p is full, it refuses q as busy.
func (f *Front) admit(p *replyPool, q zen.Query) (zen.Asker, bool) {
	if !p.reserve() {
		f.refuse(q, wire.ReasonBusy)
		return zen.Asker{}, false
	}
	return q.Keep(), true
}

// refuse answers q with an error, from the callback itself only if there is no other way.
func (f *Front) refuse(q zen.Query, reason string) {
	asker := q.Keep()
	if f.reports.reserve() {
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
