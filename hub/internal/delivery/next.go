// Finding the next chunk, for a push and a take alike:
//
//	begin   with the lock     note where the fresh chunks and the repeats go on
//	look    without it        ask the cursors what is there
//	claim   with the lock     choose one and mark it as out, or start over if anything has moved
//	read    without it        copy its payload

package delivery

import (
	"errors"
	"time"
)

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
	// Next returns the oldest one with a seq above afterSeq.
	Next(afterSeq uint64) (e Entry, ok bool, err error)
	// Read fills payload with the chunk that Next last returned. It is false if that is no longer pending.
	Read(payload []byte) (arrivalNs int64, ok bool, err error)
}

// Cursors serve one call at a time. There are two, so that each reads the disk in order.
type Cursors struct{ Fresh, Repeats Cursor }

// Unreadable is an error of [Cursor.Next] that says how far the trouble reaches.
// Delivery goes on after ThroughSeq, and comes back to what it passed over.
type Unreadable struct {
	ThroughSeq uint64
	Err        error
}

func (u *Unreadable) Error() string { return u.Err.Error() }
func (u *Unreadable) Unwrap() error { return u.Err }

// turn is one attempt to find a chunk.
type turn struct {
	lease *Lease // nil for a push
	now   time.Duration

	version    uint64
	wantsFresh bool
	freshAfter uint64
	repeats    seqRange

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
		t := turn{lease: lease, now: now}
		if !d.begin(&t) {
			return Chunk{}, false, nil
		}
		if err := d.look(&t, from); err != nil {
			return Chunk{}, false, err
		}
		cursor, e := from.Fresh, t.fresh
		switch d.claim(&t) {
		case nothing:
			return Chunk{}, false, nil
		case lookAgain:
			continue
		case sendRepeat:
			cursor, e = from.Repeats, t.repeat
		}
		payload := room(e.Size)
		arrivalNs, ok, err := cursor.Read(payload)
		if ok && err == nil {
			return Chunk{ID: e.ID, Seq: e.Seq, ArrivalNs: arrivalNs, Payload: payload}, true, nil
		}
		if err != nil {
			d.unread(e, now)
			return Chunk{}, false, err
		}
		d.Lost(e.ID, e.Seq)
	}
}

// begin is false if there is no room for any chunk.
func (d *Delivery) begin(t *turn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endLatePushes(t.now)
	d.endLateLeases(t.now)
	t.version, t.freshAfter = d.version, d.freshAfter
	if t.lease != nil {
		return d.beginTake(t)
	}
	return d.beginPush(t)
}

func (d *Delivery) look(t *turn, from Cursors) (err error) {
	if t.wantsFresh {
		t.fresh, t.hasFresh, err = from.Fresh.Next(t.freshAfter)
		if err != nil {
			d.passOver(t, sendFresh, err)
			return err
		}
	}
	if !t.repeats.empty() {
		t.repeat, t.hasRepeat, err = from.Repeats.Next(t.repeats.after)
		if err != nil {
			d.passOver(t, sendRepeat, err)
		}
	}
	return err
}

func (d *Delivery) claim(t *turn) choice {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t.version != d.version || d.skipped(t) {
		return lookAgain
	}
	var chosen choice
	if t.lease != nil {
		chosen = d.chooseForTake(t)
	} else {
		chosen = d.chooseForPush(t)
	}
	e := t.fresh
	switch chosen {
	case nothing:
		return nothing
	case sendRepeat:
		e, d.retries.pass.after = t.repeat, t.repeat.Seq
	default:
		d.freshAfter = e.Seq
	}
	d.version++
	if e.Seq <= d.sentThrough {
		d.repeats.add(e.Seq, 1)
	}
	d.sentThrough = max(d.sentThrough, e.Seq)
	d.insert(outChunk{id: e.ID, seq: e.Seq, size: int32(e.Size), retry: chosen == sendRepeat, since: t.now, lease: t.lease})
	return chosen
}

// skipped moves past a chunk that is out already, or ends a pass that has nothing left.
func (d *Delivery) skipped(t *turn) bool {
	switch {
	case t.hasFresh && d.isOut(t.fresh):
		d.freshAfter = t.fresh.Seq
	case t.repeats.empty():
		return false
	case !t.hasRepeat || !t.repeats.covers(t.repeat.Seq):
		d.retries.pass = seqRange{}
	case d.isOut(t.repeat):
		d.retries.pass.after = t.repeat.Seq
	default:
		return false
	}
	d.version++
	return true
}

// unread treats a chunk whose payload could not be read as one that timed out, so the rest go on.
func (d *Delivery) unread(e Entry, now time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isOut(e) {
		c := d.out[e.ID]
		d.repeats.add(c.seq, -1)
		d.takeBack(c, c.retry, now)
	}
	d.wake()
}

// passOver is unread for a stretch of the directory. If the error does not say how long that is,
// fresh chunks wait at it, and a pass is put off as a whole.
func (d *Delivery) passOver(t *turn, failed choice, err error) {
	unreadable, bounded := errors.AsType[*Unreadable](err)
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case t.version != d.version:
		return
	case failed == sendRepeat:
		passed := t.repeats
		if bounded && passed.covers(unreadable.ThroughSeq) {
			passed.through = unreadable.ThroughSeq
		}
		d.retries.owe(passed, true, t.now)
		d.retries.pass.after = passed.through
	case bounded && unreadable.ThroughSeq > d.freshAfter:
		d.retries.owe(seqRange{d.freshAfter, unreadable.ThroughSeq}, false, t.now)
		d.freshAfter = unreadable.ThroughSeq
	default:
		return
	}
	d.version++
	d.wake()
}
