// How much a sender puts on one link before it hears that the link has carried it.
//
// A put that waits inside Zenoh when its link dies holds that session until the
// put's deadline. So the deadline is short, and a slow link must be waited for here
// instead. That also keeps chunks free to move when a slow link is lost.

package client

const (
	// backlogBytesMin fits Zenoh's send queue, whose 16 batches have 64 KiB each.
	backlogBytesMin = 768 << 10
	// messageBytes is about what a chunk's key and Zenoh's framing add.
	messageBytes = 128
	// Two periods make a second, which is well within a put's deadline.
	ticksPerPeriod = 10
)

// A backlog allows what fits Zenoh's queue, or what the link carried in the last
// second if that is more. On a fast link it doubles with each round trip.
type backlog struct {
	bytes   int64
	carried [2]int64 // in this period, and in the one before
	ticks   int
}

func linkBytes(chunk *slot) int64 { return int64(len(chunk.payload)) + messageBytes }

// admit counts a chunk in, if there is room or nothing else is out.
func (b *backlog) admit(chunk *slot) bool {
	if b.bytes > 0 && b.bytes+linkBytes(chunk) > max(backlogBytesMin, b.carried[0]+b.carried[1]) {
		return false
	}
	b.bytes += linkBytes(chunk)
	return true
}

func (b *backlog) tick() {
	if b.ticks++; b.ticks%ticksPerPeriod == 0 {
		b.carried = [2]int64{0, b.carried[0]}
	}
}

// leaveBacklog is for a chunk that has crossed its link, or no longer matters to it.
func (chunk *slot) leaveBacklog() {
	if !chunk.inBacklog {
		return
	}
	o := chunk.route.outbox
	o.backlog.bytes -= linkBytes(chunk)
	chunk.inBacklog = false
	if o.heldBack {
		o.heldBack = false
		signal(o.wake)
	}
}
