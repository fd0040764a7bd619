// Finding the next chunk, for a push and a take alike:
//
//	begin   with the lock     note where the fresh chunks and the repeats go on
//	look    without it        ask the cursors what is there
//	claim   with the lock     choose one and mark it as out, or start over if anything has moved
//	read    without it        copy its payload

package delivery

import "time"

// Entry is a pending chunk as the ring's directory describes it.
type Entry struct {
	ID   ID
	Seq  uint64
	Size int
}

// Chunk is a chunk on its way out.
type Chunk struct {
	ID        ID
	Seq       uint64
	ArrivalNs int64
	Payload   []byte
}

// A Cursor reads the pending chunks that are durable.
type Cursor interface {
	// Next returns the oldest one with a seq above afterSeq. After an error, e.Seq is how far the trouble
	// reaches, or zero if that is not known. Delivery goes on after it, and comes back later.
	Next(afterSeq uint64) (e Entry, ok bool, err error)
	// Read fills payload with the chunk that Next last returned. It is false if that is no longer pending.
	Read(payload []byte) (arrivalNs int64, ok bool, err error)
}

// Cursors serve one call at a time. There are two, so that each reads the disk in order.
type Cursors struct{ Fresh, Repeats Cursor }

// An attempt is what one pass through begin, look and claim has learnt.
type attempt struct {
	// lease is nil for a push.
	lease *Lease
	now   time.Duration

	// version and the next three are what begin noted. repeats is the range in which to look for one.
	version    uint64
	wantsFresh bool
	freshAfter uint64
	repeats    seqRange

	// fresh and repeat are the chunks that look found, if hasFresh and hasRepeat say so.
	fresh, repeat       Entry
	hasFresh, hasRepeat bool
}

type choice int

const (
	nothing choice = iota
	lookAgain
	sendFresh
	sendRepeat
)

// next marks one chunk as out, and reads its payload into the slice that room returns.
func (d *Delivery) next(from Cursors, lease *Lease, now time.Duration, room func(size int) []byte) (Chunk, bool, error) {
	for {
		a := attempt{lease: lease, now: now}
		if !d.begin(&a) {
			return Chunk{}, false, nil
		}
		if err := d.look(&a, from); err != nil {
			return Chunk{}, false, err
		}
		cursor, e := from.Fresh, a.fresh
		switch d.claim(&a) {
		case nothing:
			return Chunk{}, false, nil
		case lookAgain:
			continue
		case sendRepeat:
			cursor, e = from.Repeats, a.repeat
		}
		payload := room(e.Size)
		arrivalNs, ok, err := cursor.Read(payload)
		if ok && err == nil {
			return Chunk{ID: e.ID, Seq: e.Seq, ArrivalNs: arrivalNs, Payload: payload}, true, nil
		}
		if err != nil {
			d.retryUnreadChunk(e, now)
			return Chunk{}, false, err
		}
		d.Lost(e.Seq)
	}
}

// begin is false if there is no room for any chunk.
func (d *Delivery) begin(a *attempt) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLatePushes(a.now)
	d.endLateLeases(a.now)
	a.version, a.freshAfter = d.version, d.freshAfter
	if a.lease != nil {
		return d.beginTake(a)
	}
	return d.beginPush(a)
}

func (d *Delivery) look(a *attempt, from Cursors) (err error) {
	if a.wantsFresh {
		a.fresh, a.hasFresh, err = from.Fresh.Next(a.freshAfter)
		if err != nil {
			d.retryUnreadRange(a, sendFresh, a.fresh.Seq)
			return err
		}
	}
	if !a.repeats.empty() {
		a.repeat, a.hasRepeat, err = from.Repeats.Next(a.repeats.after)
		if err != nil {
			d.retryUnreadRange(a, sendRepeat, a.repeat.Seq)
		}
	}
	return err
}

func (d *Delivery) claim(a *attempt) choice {
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.version != d.version {
		return lookAgain
	}
	skipped := d.skipStale(a)
	if skipped {
		return lookAgain
	}
	var chosen choice
	if a.lease != nil {
		chosen = d.chooseForTake(a)
	} else {
		chosen = d.chooseForPush(a)
	}
	e := a.fresh
	switch chosen {
	case nothing:
		return nothing
	case sendRepeat:
		e, d.retries.pass.after = a.repeat, a.repeat.Seq
	default:
		d.freshAfter = e.Seq
	}
	d.version++
	if e.Seq <= d.sentThrough {
		d.repeats.add(e.Seq, 1)
	}
	d.sentThrough = max(d.sentThrough, e.Seq)
	d.insert(outChunk{seq: e.Seq, size: int32(e.Size), retry: chosen == sendRepeat, since: a.now, lease: a.lease})
	return chosen
}

// skipStale moves past a chunk that is out already, puts off one that is over the ceiling, or ends a pass
// that has nothing left. It reports whether it did any of these.
func (d *Delivery) skipStale(a *attempt) bool {
	switch {
	case a.hasFresh && d.out[a.fresh.Seq] != nil:
		d.freshAfter = a.fresh.Seq
	case a.hasFresh && d.ceiling.Pause(a.now, int64(a.fresh.Size)) > 0:
		d.retries.schedule(seqRange{a.fresh.Seq - 1, a.fresh.Seq}, true, a.now)
		d.freshAfter = a.fresh.Seq
	case a.repeats.empty():
		return false
	case !a.hasRepeat || !a.repeats.covers(a.repeat.Seq):
		d.retries.pass = seqRange{}
	case d.out[a.repeat.Seq] != nil:
		d.retries.pass.after = a.repeat.Seq
	case d.ceiling.Pause(a.now, int64(a.repeat.Size)) > 0:
		d.retries.schedule(seqRange{a.repeat.Seq - 1, a.repeat.Seq}, true, a.now)
		d.retries.pass.after = a.repeat.Seq
	default:
		return false
	}
	d.version++
	return true
}

// retryUnreadChunk treats a chunk whose payload could not be read as one that timed out, so the rest go on.
func (d *Delivery) retryUnreadChunk(e Entry, now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.out[e.Seq]; c != nil {
		d.repeats.add(c.seq, -1)
		d.takeBack(c, c.retry, now)
	}
	d.wake()
}

// retryUnreadRange puts off a stretch of the directory that could not be read, so that the rest go on.
// If its end is not known, fresh chunks wait at it, and a pass is put off as a whole.
func (d *Delivery) retryUnreadRange(a *attempt, failed choice, throughSeq uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case a.version != d.version:
		return
	case failed == sendRepeat:
		passed := a.repeats
		if passed.covers(throughSeq) {
			passed.through = throughSeq
		}
		d.retries.schedule(passed, true, a.now)
		d.retries.pass.after = passed.through
	case throughSeq > d.freshAfter:
		d.retries.schedule(seqRange{d.freshAfter, throughSeq}, false, a.now)
		d.freshAfter = throughSeq
	default:
		return
	}
	d.version++
	d.wake()
}
