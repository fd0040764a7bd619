// Turns snapshots and pages of events into changes, and refuses what breaks the protocol.

package collect

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"
)

// pageBytesMax bounds what is kept of a page, which stays in memory until it commits.
const pageBytesMax = 8 << 20

// A change is one version of a record.
type change struct {
	seq       int64 // seq is that of its event, or 0 in a snapshot.
	id        string
	data      []byte // data is JSON, or nil for a deletion that brings none.
	updatedAt int64
	deleted   bool
}

func (c change) size() int { return len(c.id) + len(c.data) }

type record struct {
	ID        *recordID       `json:"id"`
	Data      json.RawMessage `json:"data"`
	UpdatedAt *int64          `json:"updatedAt"`
	Deleted   bool            `json:"deleted"`
}

func (r *record) change() (change, error) {
	if r == nil || r.ID == nil || r.UpdatedAt == nil {
		return change{}, errors.New(`a record is missing, or lacks "id" or "updatedAt"`)
	}
	c := change{id: string(*r.ID), data: r.Data, updatedAt: *r.UpdatedAt, deleted: r.Deleted}
	if c.data == nil {
		c.data = []byte("null")
	}
	if c.deleted && string(c.data) == "null" {
		c.data = nil
	}
	return c, nil
}

// A recordID refuses what encoding/json would repair with U+FFFD: two such ids would share
// one row, and a confirmation would name another record.
type recordID string

func (id *recordID) UnmarshalJSON(raw []byte) error {
	if err := json.Unmarshal(raw, (*string)(id)); err != nil {
		return errors.New("a record's id is not a string")
	}
	if found := strings.Count(string(*id), "\ufffd"); found > 0 {
		meant := bytes.Count(raw, []byte("\ufffd")) + bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`))
		if found > meant || !utf8.Valid(raw) {
			return errors.New("a record's id is not valid Unicode")
		}
	}
	return nil
}

type event struct {
	Seq      *int64    `json:"seq"`
	Type     string    `json:"type"`
	RecordID *recordID `json:"recordId"`
	Snapshot *record   `json:"snapshot"`
	Ts       *int64    `json:"ts"`
}

func (e *event) change() (change, error) {
	switch {
	case e.RecordID == nil:
		return change{}, errors.New(`it lacks "recordId"`)
	case e.Type == "delete" && e.Ts == nil:
		return change{}, errors.New(`it lacks "ts"`)
	case e.Type == "delete":
		return change{id: string(*e.RecordID), updatedAt: *e.Ts, deleted: true}, nil
	case e.Type != "create" && e.Type != "update":
		return change{}, errors.New("its type is not create, update or delete")
	}
	c, err := e.Snapshot.change()
	if err == nil && c.id != string(*e.RecordID) {
		err = errors.New(`its "recordId" and its record's "id" differ`)
	}
	return c, err
}

// readSnapshot hands over each record as it comes, and returns maxUpdatedAt if the answer was whole.
func readSnapshot(body io.Reader, recordBytesMax int64, each func(change) error) (int64, error) {
	s := newStream(body, recordBytesMax)
	return s.walk("records", "maxUpdatedAt", nil, func() error {
		var r record
		if err := s.Decode(&r); err != nil {
			return err
		}
		c, err := r.change()
		if err != nil {
			return err
		}
		return each(c)
	})
}

type page struct {
	changes []change
	bytes   int
	lastSeq int64 // lastSeq is that of the last change or, with none, the seq that was asked from.
	maxSeq  int64 // maxSeq is at least lastSeq, unless the page is empty.
	clipped bool  // clipped says that reading stopped at pageBytesMax, so maxSeq is only a lower bound.
	leftOut unreadable
}

// readPage returns a page only if all that it read of it is sound. It keeps no event past pageBytesMax,
// and stops there unless toEnd says that what follows the events matters, as it does on a slimhub.
func readPage(body io.Reader, recordBytesMax, sinceSeq int64, limit int, toEnd bool) (page, error) {
	errClipped := errors.New("clipped")
	p, count := page{lastSeq: sinceSeq}, 0
	s := newStream(body, recordBytesMax)
	maxSeq, err := s.walk("events", "maxSeq", map[json.Token]any{"unreadable": &p.leftOut}, func() error {
		if count++; count > limit {
			return fmt.Errorf("the page has more than the %d events asked for, or never ends", limit)
		}
		full := p.bytes >= pageBytesMax
		if full && !toEnd {
			return errClipped
		}
		var e event
		if err := s.Decode(&e); err != nil || full {
			return err
		}
		if e.Seq == nil {
			return errors.New(`an event lacks "seq"`)
		}
		if *e.Seq <= p.lastSeq {
			return fmt.Errorf("events are out of order: seq %d comes after %d", *e.Seq, p.lastSeq)
		}
		c, err := e.change()
		if err != nil {
			return fmt.Errorf("event %d: %w", *e.Seq, err)
		}
		c.seq = *e.Seq
		p.changes, p.bytes, p.lastSeq = append(p.changes, c), p.bytes+c.size(), *e.Seq
		return nil
	})
	switch {
	case errors.Is(err, errClipped):
		p.clipped, maxSeq = true, p.lastSeq
	case err != nil:
		return page{}, err
	case maxSeq < 0 || len(p.changes) > 0 && maxSeq < p.lastSeq:
		return page{}, fmt.Errorf("maxSeq is %d, below the page's own end at %d", maxSeq, p.lastSeq)
	}
	p.maxSeq = maxSeq
	return p, nil
}
