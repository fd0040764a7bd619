// Whether a link is alive. One that makes progress is, however slowly. Progress is what the other side has
// acknowledged, or bytes that arrive, and never the return of a write. A link is closed if it is
//
//	silent  nothing has arrived for the other side's lease
//	dark    TCP has sent the same packet three times, and no packet at all has come back
//	deaf    the other side is there, and has stopped reading
//
// Each limit grows by two of the link's present round trips.

package link

import (
	"slices"
	"time"

	"slimhub/internal/zen/codec"
)

const (
	// keepAlivesPerLease is Zenoh's own ratio.
	keepAlivesPerLease = 4
	// A link is looked at every busyTick while it has bytes outstanding, and else every idleTick. A look sends nothing.
	busyTick = 250 * time.Millisecond
	idleTick = 2500 * time.Millisecond

	darkAfter    = 3500 * time.Millisecond
	darkTimeouts = 2
	deafAfter    = 7 * time.Second

	// A link on which this much keeps arriving tells the other side that it reads. A proxy between the two takes
	// bytes from that side in bursts, which on a slow link are further apart than deafAfter.
	readingBytes  = 1 << 10
	readingPeriod = 2 * time.Second
)

// Link.mu guards a watch.
type watch struct {
	ticker *time.Timer
	// busy says that the next tick comes after busyTick.
	busy bool
	// last and read are the socket's state and count at the last tick.
	last state
	read int64
	// movedAt is when the other side last took bytes, or had none to take.
	// heardAt is when it last showed life by anything but bytes that could be read.
	movedAt, heardAt time.Time
	wroteAt          time.Time

	// readingAt and readingCount are the time and the socket's count at the end of the last readingPeriod,
	// and wasReading says whether bytes came in that.
	readingAt    time.Time
	readingCount int64
	wasReading   bool

	// marks wait for acknowledgements, in the order of their offsets.
	marks []mark
}

// A mark is a place among the bytes of a link, and whom to tell when the other side has all before it.
type mark struct {
	offset int64
	left   func(ok bool)
}

// AfterDelivery calls left once, with no lock held: with true soon after the other side has acknowledged
// all that is now queued at this priority, or with false if the link ends first.
func (l *Link) AfterDelivery(priority codec.Priority, left func(ok bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last := l.queues[l.agreed(priority)].last; {
	case l.cause != nil:
		go left(false)
	case last != nil:
		last.then = append(last.then, left)
	default:
		l.mark(left)
	}
}

func (l *Link) mark(left func(ok bool)) {
	l.watch.marks = append(l.watch.marks, mark{l.socket.written.Load(), left})
	l.watchClosely()
}

// reportMarks tells of the marks that have been reached, or of all once the link has ended.
func (l *Link) reportMarks() {
	w := &l.watch
	acked, count := w.last.acked, 0
	for count < len(w.marks) && (l.cause != nil || w.marks[count].offset <= acked) {
		count++
	}
	if count == 0 {
		return
	}
	due := slices.Clone(w.marks[:count])
	w.marks = slices.Delete(w.marks, 0, count)
	go func() {
		for _, m := range due {
			m.left(m.offset <= acked)
		}
	}()
}

// noteWrite comes before each write.
func (l *Link) noteWrite(bytes int) {
	l.gauge.unseen += bytes
	l.watch.wroteAt = time.Now()
	l.watchClosely()
}

func (l *Link) watchClosely() {
	if w := &l.watch; !w.busy {
		w.busy, w.movedAt = true, time.Now()
		w.ticker.Reset(min(busyTick, l.lease/keepAlivesPerLease))
	}
}

func (l *Link) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause != nil {
		return
	}
	now, w := time.Now(), &l.watch
	leaseLeft, verdict := l.judge(now)
	if verdict != nil {
		l.socket.discardUnsent()
		l.end(verdict)
		return
	}
	l.reportMarks()
	w.busy = w.last.outstanding || l.writing || len(w.marks) > 0
	next, period := min(idleTick, max(leaseLeft, busyTick/5)), l.lease/keepAlivesPerLease
	if w.busy {
		next = min(next, busyTick)
	}
	untilKeepAlive := period - now.Sub(w.wroteAt)
	due := untilKeepAlive <= 0 && !l.writing
	if untilKeepAlive <= 0 {
		untilKeepAlive = period
	}
	w.ticker.Reset(min(next, untilKeepAlive))
	if reading := l.isReading(now); due || reading && l.queues[codec.Control].first == nil {
		l.queueWireBatch(codec.Control, codec.Header{Kind: codec.KeepAlive, Reading: reading}.Append(make([]byte, 0, 2)))
		l.wake(true)
	}
}

// judge returns why the link must end, or else how much longer the other side may stay silent.
func (l *Link) judge(now time.Time) (leaseLeft time.Duration, verdict error) {
	is, ok := l.socket.state()
	if !ok {
		return idleTick, nil // its reader is about to find it closed
	}
	w, read := &l.watch, l.socket.read.Load()
	moved := is.acked != w.last.acked || is.ackedPackets != w.last.ackedPackets
	if l.in.toldOfReading.Swap(false) || moved || !is.outstanding {
		w.movedAt = now
	}
	// Packets behind a gap cannot be read yet. And behind this side's backlog, the other's keep-alives wait for their ACKs.
	if is.dataPackets != w.last.dataPackets && read == w.read || moved && is.unsent > 0 {
		w.heardAt = now
	}
	w.last, w.read = is, read

	slack, lease := 2*is.slack, l.in.lease
	stuck, silent := now.Sub(w.movedAt)-slack, min(l.socket.silence(), now.Sub(w.heardAt))-slack
	switch {
	case !l.expiresAt.IsZero() && now.After(l.expiresAt):
		return 0, Broken("its certificate has expired")
	case silent >= lease:
		return 0, Broken("it was silent for %v", lease)
	case is.timeouts >= darkTimeouts && min(stuck, is.quiet-slack) >= darkAfter:
		return 0, Broken("no packet came back for %v", now.Sub(w.movedAt).Round(time.Second))
	// Whoever was dialled may be waiting for a slow link beyond, so it must miss a keep-alive too.
	case stuck >= deafAfter && (!l.dialled || silent > lease/(keepAlivesPerLease-1)):
		return 0, Broken("it took no byte for %v", now.Sub(w.movedAt).Round(time.Second))
	}
	return lease - silent, nil
}

// isReading reports, once in each readingPeriod, that bytes keep arriving or wait their turn for memory.
func (l *Link) isReading(now time.Time) bool {
	w := &l.watch
	if now.Sub(w.readingAt) < readingPeriod {
		return false
	}
	was, is := w.wasReading, w.read-w.readingCount >= readingBytes
	w.readingAt, w.readingCount, w.wasReading = now, w.read, is
	return was && is || l.in.awaitsMemory.Load()
}
