// Finding pending chunks, by id or by seq, and settling them.

package store

import (
	"errors"
	"slices"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

// Pending is the ring's pending chunks and the index of their ids, which it keeps in step.
type Pending struct {
	ring   *segment.Ring
	index  *index.Table
	losses *Losses

	reader *segment.Reader
	// payload and groups are reused from one lookup to the next.
	payload []byte
	groups  []uint32
}

// find returns a pending chunk with this id for which accept returns true. The index only
// suggests groups, where the whole id is compared. A group that cannot be read is the error only if
// no other has the chunk.
func (p *Pending) find(id ID, accept func(segment.Entry) (bool, error)) (e segment.Entry, ok bool, unreadable error) {
	p.groups = p.index.Places(id, p.groups[:0])
	for _, group := range p.groups {
		err := ReadPastDamage(p.Salvage, func() (err error) {
			e, ok, err = p.ring.Find(group, id)
			if ok {
				ok, err = accept(e)
			}
			return err
		})
		switch {
		case err == nil && ok:
			return e, true, nil
		case vfs.Unreadable(err):
			unreadable = err
		case err != nil && !errors.Is(err, segment.ErrGone):
			return e, false, err
		}
	}
	return e, false, unreadable
}

// read returns the stamp of a chunk, and leaves its payload in p.payload.
func (p *Pending) read(e segment.Entry) (segment.Stamp, error) {
	p.payload = slices.Grow(p.payload[:0], e.Size)[:e.Size]
	return p.reader.Read(e, p.payload)
}

// Get returns a pending chunk with this id whose checksum holds. The payload is borrowed until the
// next call of the store.
func (p *Pending) Get(id ID) (payload []byte, stamp segment.Stamp, ok bool, err error) {
	_, ok, err = p.find(id, func(e segment.Entry) (_ bool, err error) {
		stamp, err = p.read(e)
		return err == nil, err
	})
	return p.payload, stamp, ok, err
}

// next finds the oldest pending chunk above afterSeq. After a failed read, e.Seq says where to go on.
func (p *Pending) next(afterSeq uint64) (e segment.Entry, found bool, err error) {
	err = ReadPastDamage(p.Salvage, func() (err error) {
		e, found, err = p.reader.Next(afterSeq)
		return err
	})
	return e, found, err
}

// stampAfter is next that also reads the chunk's stamp. If only that fails, found is true.
func (p *Pending) stampAfter(afterSeq uint64) (e segment.Entry, stamp segment.Stamp, found bool, err error) {
	err = ReadPastDamage(p.Salvage, func() (err error) {
		if e, found, err = p.reader.Next(afterSeq); found {
			stamp, err = p.reader.Stamp(e)
		}
		return err
	})
	return e, stamp, found, err
}

// each visits the pending chunks from firstSeq to lastSeq, until visit returns false. A part of a
// directory that cannot be read is passed over, and is the error.
func (p *Pending) each(firstSeq, lastSeq uint64, visit func(segment.Entry) bool) (unreadable error) {
	for afterSeq := max(firstSeq, 1) - 1; afterSeq < lastSeq; {
		e, found, err := p.next(afterSeq)
		switch {
		case vfs.Unreadable(err):
			unreadable = err
		case err != nil:
			return err
		case !found || e.Seq > lastSeq || !visit(e):
			return unreadable
		}
		afterSeq = e.Seq
	}
	return unreadable
}

// settleCopies settles every pending copy of id up to a seq that is durable. There can be several:
// the first could not be read when the id came again, or a crash undid its confirmation.
func (p *Pending) settleCopies(id ID, throughSeq uint64, settled func(segment.Entry)) (copies int, _ error) {
	for ; ; copies++ {
		e, ok, err := p.find(id, func(e segment.Entry) (bool, error) { return e.Seq <= throughSeq, nil })
		if !ok {
			return copies, err
		}
		p.settle(e)
		settled(e)
	}
}

func (p *Pending) settle(e segment.Entry) {
	p.index.Remove(e.ID, p.ring.Group(e))
	p.ring.Settle(e)
}

// forgetFreed drops the index's hints into segments that are about to be reused.
func (p *Pending) forgetFreed() {
	if groups := p.ring.TakeVacated(); groups != nil {
		p.index.RemovePlaces(groups)
	}
}

// lossOf describes a chunk that is given up whether or not its record can be read.
func (p *Pending) lossOf(e segment.Entry) segment.Loss {
	if stamp, err := p.reader.Stamp(e); err == nil {
		return segment.LossOf(stamp)
	}
	loss, _ := p.ring.Bounds(e)
	return loss
}

// InRingOrder returns ids in the order of their groups on disk, so that looking up a shuffled mass of
// them reads each part of a directory once.
func (p *Pending) InRingOrder(ids []ID) []ID {
	keys := make([]uint64, len(ids)) // a group in the upper half, and a position in ids in the lower
	for i, id := range ids {
		keys[i] = uint64(i)
		p.groups = p.index.Places(id, p.groups[:0])
		if len(p.groups) > 0 {
			keys[i] |= uint64(p.groups[0]) << 32
		}
	}
	slices.Sort(keys)
	ordered := make([]ID, len(ids))
	for i, key := range keys {
		ordered[i] = ids[uint32(key)]
	}
	return ordered
}
