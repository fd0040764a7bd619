// A plain model of the five promises. It sees only what a sender and a consumer would.

package fuzz

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"slimhub/hub"
)

type fate int

const (
	// mustBePending is a chunk that was ACKed, and that nothing has settled.
	mustBePending fate = iota
	// confirmedUnsynced and lostUnsynced may come back after a crash.
	confirmedUnsynced
	lostUnsynced
)

// stored is one stored copy of a chunk. Those that have durably gone leave the model.
type stored struct {
	hub.Chunk
	fate fate
	// putAt is the model's running time, which is never behind the hub's.
	putAt time.Duration
	// dropAsked allows a drop to account for it, and unsure allows its confirmation to have failed.
	dropAsked, unsure bool
}

type confirmation struct {
	at time.Duration
	// nth counts the confirmations sent up to this one.
	nth     int
	durable bool
}

type model struct {
	options hub.Options
	now     time.Duration
	// chunks is in order of seq.
	chunks   []*stored
	ringID   hub.ID
	lastSeq  uint64
	lastNs   int64
	closedMs int64
	// wallNs is the wall clock at the last commit, and wentBack says that an arrival time has decreased.
	wallNs   int64
	wentBack bool
	// readsHaveFailed allows for expiry to have passed over a chunk.
	readsHaveFailed bool
	newlyACKed      []stored
	// inDoubt holds the puts that got no verdict, and may be stored or not.
	inDoubt []stored

	confirms      int
	acked         map[hub.ID]confirmation
	everConfirmed map[hub.ID]bool
	// mayBeTwice holds the ids that may be stored twice: a crash can undo a confirmation after the id
	// was stored anew, and a copy that cannot be read does not make a duplicate.
	mayBeTwice map[hub.ID]bool
}

// violation is the panic with which the model stops a run.
type violation string

func violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func (m *model) pendingCopy(id hub.ID) *stored {
	for _, c := range m.chunks {
		if c.ID == id && c.fate == mustBePending {
			return c
		}
	}
	return nil
}

// confirm notes a confirmation as it is sent. It returns how many chunks it should settle.
func (m *model) confirm(ids []hub.ID) (pending int) {
	for _, id := range ids {
		if m.pendingCopy(id) != nil {
			for c := m.pendingCopy(id); c != nil; c = m.pendingCopy(id) {
				c.fate = confirmedUnsynced
			}
			m.confirms++
			m.acked[id], m.everConfirmed[id] = confirmation{at: m.now, nth: m.confirms}, true
			m.mayBeTwice[id] = true
			pending++
		}
	}
	return pending
}

// allowForFailedReads follows a commit in which a read failed. That may have cost confirmations, and
// the hub's memory of ids, but never a chunk.
func (m *model) allowForFailedReads(confirmed []hub.ID, puts []hub.Chunk) {
	clear(m.acked)
	for _, c := range m.chunks {
		c.unsure = c.fate == confirmedUnsynced && slices.Contains(confirmed, c.ID)
	}
	for _, put := range puts {
		m.mayBeTwice[put.ID] = true
	}
}

// remembers reports whether the acknowledged set is bound to hold id.
func (m *model) remembers(id hub.ID) bool {
	c, ok := m.acked[id]
	return ok && m.now-c.at < m.options.AckTTL && m.confirms-c.nth < m.options.AckSlots
}

// answered checks one receipt of a commit, given the status before and after it. It returns the copy that must be
// gone, if the id was stored anew.
func (m *model) answered(put hub.Chunk, r hub.Receipt, before, after hub.Status) (superseded *stored) {
	pending := m.pendingCopy(put.ID)
	inBatch := slices.ContainsFunc(m.newlyACKed, func(c stored) bool { return c.ID == put.ID })
	unsure := slices.ContainsFunc(m.chunks, func(c *stored) bool { return c.ID == put.ID && c.unsure })
	evicted, readsFailed := after.Evicted > before.Evicted, after.ReadErrors > before.ReadErrors
	switch {
	case r.Refusal == hub.IO:
		m.inDoubt = append(m.inDoubt, stored{Chunk: put, putAt: m.now})
		return nil
	case r.Duplicate:
		if pending == nil && !inBatch && !unsure && (!m.everConfirmed[put.ID] || m.options.AckTTL == 0) {
			violate("promise 4: %x was called a duplicate, but is neither pending nor confirmed", put.ID)
		}
		return nil
	case (inBatch && !evicted && !readsFailed) || m.remembers(put.ID):
		violate("promise 4: %x was not called a duplicate: %+v", put.ID, r)
	case r.Refusal == "":
		m.newlyACKed = append(m.newlyACKed, stored{Chunk: put, putAt: m.now})
	case r.Refusal == hub.Busy && readsFailed: // the next segment did not open
	case r.Refusal == hub.Full && (m.options.OnFull == hub.Reject || after.ReadErrors > 0): // eviction waits for a merge
	default:
		violate("%x was refused: %s", put.ID, r.Refusal)
	}
	if readsFailed {
		return nil
	}
	return pending
}

// flushed notes that the hub has said that all is durable.
func (m *model) flushed() {
	m.chunks = slices.DeleteFunc(m.chunks, func(c *stored) bool { return c.fate != mustBePending })
	for id, c := range m.acked {
		c.durable = true
		if m.remembers(id) {
			m.acked[id] = c
		} else {
			delete(m.acked, id)
		}
	}
}

// audit holds all that is pending against the model. After a restart, what was not durable may
// have gone either way.
func (m *model) audit(h *hub.Hub, restarted bool) {
	status, losses := h.Status(), h.Losses()
	if m.ringID != status.RingID && m.lastSeq > 0 {
		violate("promise 5: the ring's id changed")
	}
	m.ringID = status.RingID
	seqBefore := m.lastSeq
	m.readsHaveFailed = m.readsHaveFailed || status.ReadErrors > 0
	// The oldest go first, unless a crash undid a part of a loss, or expiry passed over what it could not read.
	inOrder := !restarted && status.ReadErrors == 0
	var kept []*stored
	var chunks, payloadBytes int64
	rest, ids := m.chunks, map[hub.ID]bool{}
	for chunk, err := range h.Pending(0) {
		if err != nil {
			violate("reading the pending chunks: %v", err)
		}
		for ; len(rest) > 0 && rest[0].Seq < chunk.Seq; rest = rest[1:] {
			kept = append(kept, m.missing(rest[0], losses, chunks > 0 && inOrder, restarted))
		}
		if len(rest) > 0 && rest[0].Seq == chunk.Seq {
			kept, rest = append(kept, m.stillThere(rest[0], chunk, restarted)), rest[1:]
		} else {
			kept = append(kept, m.appeared(chunk))
		}
		for _, loss := range losses {
			if (loss.Reason == "evicted" || loss.ID != "" || (loss.Reason == "expired" && restarted && !m.readsHaveFailed)) && loss.FirstSeq <= chunk.Seq && chunk.Seq <= loss.LastSeq {
				violate("seq %d is pending, and listed as lost: %+v", chunk.Seq, loss)
			}
		}
		if ids[chunk.ID] && !m.mayBeTwice[chunk.ID] {
			violate("promise 4: %x is stored twice", chunk.ID)
		}
		ids[chunk.ID], chunks, payloadBytes = true, chunks+1, payloadBytes+int64(len(chunk.Payload))
	}
	for _, c := range rest {
		kept = append(kept, m.missing(c, losses, chunks > 0 && inOrder, restarted))
	}
	// A chunk can be lost before it is ever seen: evicted by its own batch, or expired by a restart.
	if slices.ContainsFunc(losses, func(l hub.Loss) bool { return l.LastSeq >= seqBefore+uint64(len(m.newlyACKed)) }) {
		m.newlyACKed = nil
	}
	if len(m.newlyACKed) > 0 {
		violate("promise 1: %x was ACKed, and is not pending", m.newlyACKed[0].ID)
	}
	if status.PendingChunks != chunks || status.PendingBytes != payloadBytes || status.LastSeq < m.lastSeq || status.Corrupt > 0 {
		violate("%d chunks of %d bytes up to seq %d are pending and none is damaged, but the status is %+v", chunks, payloadBytes, m.lastSeq, status)
	}
	m.chunks = kept
	if restarted {
		m.inDoubt = nil
		for id, c := range m.acked {
			if !c.durable {
				delete(m.acked, id)
			}
		}
		m.flushed()
	}
}

func (m *model) stillThere(c *stored, chunk hub.Chunk, restarted bool) *stored {
	if c.ID != chunk.ID || c.ArrivalNs != chunk.ArrivalNs || !bytes.Equal(c.Payload, chunk.Payload) {
		violate("promises 2 and 5: seq %d has changed", c.Seq)
	}
	if c.fate != mustBePending && !restarted && !c.unsure {
		violate("seq %d is settled, and still pending", c.Seq)
	}
	c.fate, c.dropAsked, c.unsure = mustBePending, false, false
	return c
}

func (m *model) appeared(chunk hub.Chunk) *stored {
	if chunk.Seq <= m.lastSeq {
		violate("promise 5: seq %d appeared after seq %d", chunk.Seq, m.lastSeq)
	}
	if time.Duration(m.lastNs-chunk.ArrivalNs) > day-time.Millisecond && chunk.ArrivalNs == m.wallNs {
		m.wentBack, m.closedMs = true, 0
	} else if chunk.ArrivalNs < m.lastNs || chunk.ArrivalNs/1e6 <= m.closedMs {
		violate("seq %d arrived at %d, after %d and the closing of millisecond %d", chunk.Seq, chunk.ArrivalNs, m.lastNs, m.closedMs)
	}
	m.lastSeq, m.lastNs = chunk.Seq, chunk.ArrivalNs
	for _, puts := range []*[]stored{&m.newlyACKed, &m.inDoubt} {
		if i := slices.IndexFunc(*puts, func(c stored) bool { return c.ID == chunk.ID && bytes.Equal(c.Payload, chunk.Payload) }); i >= 0 {
			c := (*puts)[i]
			*puts, c.Seq, c.ArrivalNs = slices.Delete(*puts, i, i+1), chunk.Seq, chunk.ArrivalNs
			return &c
		}
	}
	violate("promise 3: seq %d, %x, was never put with these bytes", chunk.Seq, chunk.ID)
	return nil
}

// missing accepts a chunk's absence only if it was confirmed, or its loss is on record and allowed.
func (m *model) missing(c *stored, losses []hub.Loss, outOfTurn, restarted bool) *stored {
	c.unsure = false
	if c.fate == confirmedUnsynced || (c.fate == lostUnsynced && !restarted) {
		return c
	}
	for _, loss := range losses {
		allowed := (loss.Reason == "evicted" && m.options.OnFull == hub.Evict) ||
			(loss.Reason == "expired" && m.options.TTL > 0 && m.now-c.putAt >= m.options.TTL)
		allowed = (allowed && !outOfTurn) || (loss.Reason == "dropped" && c.dropAsked)
		// Once arrival times have gone back, the first and the last no longer bound those between.
		inTime := m.wentBack || (loss.FirstArrivalNs <= c.ArrivalNs && c.ArrivalNs <= loss.LastArrivalNs)
		if allowed && inTime && loss.FirstSeq <= c.Seq && c.Seq <= loss.LastSeq {
			c.fate = lostUnsynced
			return c
		}
	}
	violate("promise 2: seq %d, %x, is gone, and no loss accounts for it: %+v", c.Seq, c.ID, losses[max(len(losses)-3, 0):])
	return nil
}

// delivered checks a chunk that went out.
func (m *model) delivered(chunk hub.Chunk) {
	i := slices.IndexFunc(m.chunks, func(c *stored) bool { return c.Seq == chunk.Seq })
	if i < 0 {
		violate("promise 3: seq %d was delivered, and is not pending", chunk.Seq)
	}
	m.stillThere(m.chunks[i], chunk, false)
}
