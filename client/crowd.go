// Whether chunks go by put or by get.
//
// A put is the cheaper, but its ACK goes to every sender that listens, so n senders
// cost n times n. A get is answered to the asker alone. So a sender that hears mostly
// the ACKs of others changes to gets, and stops listening for a while.

package client

import "time"

const (
	// A get costs about as much more than a put as this many ACKs do.
	crowdRatio = 7
	// Fewer foreign answers than this in a second are not worth avoiding.
	crowdAnswers = 256
	crowdFor     = time.Minute

	// Zenoh keeps a timer for each get until its timeout, answered or not. So the
	// faster answers come, the shorter the timeout, and a slow link gets the longest.
	getTimersMax  = 4000 // about four default windows
	getTimeoutMin = 2 * time.Second
	getTimeoutMax = 2 * time.Minute
)

// A manner tells a link's writer how to send.
type manner struct {
	byGet      bool
	deaf       bool // no answer to a put is awaited either
	getTimeout time.Duration
}

// A crowd is what one link has heard. The sender's mutex guards it.
type crowd struct {
	manner
	own, foreign int // answers since the count began
	countBegan   time.Time
	until        time.Time
}

// advance runs at each tick, and wakes the writer if it must change its subscriptions.
func (c *crowd) advance(now time.Time, awaitsPutAnswer bool, wake chan struct{}) {
	wasDeaf := c.deaf
	if !c.byGet && c.foreign >= crowdAnswers && c.foreign > crowdRatio*c.own {
		c.until = now.Add(crowdFor)
	}
	c.byGet = now.Before(c.until)
	c.deaf = c.byGet && !awaitsPutAnswer
	if c.deaf != wasDeaf {
		signal(wake)
	}
	if counted := now.Sub(c.countBegan); counted >= time.Second {
		perAnswer := min(counted, getTimeoutMax) / time.Duration(c.own+1)
		c.getTimeout = min(max(getTimersMax*perAnswer, getTimeoutMin), getTimeoutMax)
		c.own, c.foreign, c.countBegan = 0, 0, now
	}
}

func (s *Sender) awaitsPutAnswer(o *outbox) bool {
	for _, r := range s.routes {
		if r.outbox != o {
			continue
		}
		for chunk := range r.sent.all() {
			if !chunk.byGet {
				return true
			}
		}
	}
	return false
}
