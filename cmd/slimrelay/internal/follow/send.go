// Taking bytes into epochs, and cutting those into pieces.

package follow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
)

// partLineTime is how long the start of a line waits for its end. After that it is sent as it is.
const partLineTime = 5 * time.Second

// errNotSent marks a piece that was not taken, as happens when the follower is told to stop. It stays in its log.
var errNotSent = errors.New("a piece was not sent")

// An ack is a hub's answer for the numbers of a log's epoch from from up to, and without, to.
type ack struct {
	log       *log
	from, to  uint64
	dataBytes int
	err       error
}

// take lengthens the epoch or begins the next, if it is time. It reports whether it did: the log must then be saved.
func (f *Follower) take(l *log, now time.Duration) (bool, error) {
	if l.stale || !l.allSent() {
		return false, nil
	}
	r, end, err := f.nextBytes(l, now)
	e := &l.Epoch
	broken := l.readable() < e.Length && e.ackedBytes() < e.Length
	switch {
	case err != nil || r == nil && l.Lost == (loss{}) && !broken:
		return false, err
	case r != nil && r.Current && l.lengthens && r.Taken == e.Start+e.Length && l.Lost == (loss{}):
	case l.unacked > 0:
		return false, nil
	default:
		if broken {
			l.ruin("rotation destroyed %d bytes that no hub was known to have", e.Length-e.ackedBytes())
		}
		f.beginEpoch(l, r)
	}
	if r != nil {
		e.Length, r.Taken = end-e.Start, end
	}
	l.due, l.unsaved = 0, true
	if slices.ContainsFunc(l.Records, func(other *record) bool { return other != r && other.untaken() > 0 }) {
		l.due = now
	} else if r != nil && r.untaken() > 0 {
		l.due = max(r.grewAt+partLineTime, now+f.Linger)
	}
	return true, nil
}

// nextBytes returns the oldest record with bytes that should go now, and where those end.
func (f *Follower) nextBytes(l *log, now time.Duration) (*record, int64, error) {
	i := slices.IndexFunc(l.Records, func(r *record) bool { return r.untaken() > 0 })
	if i < 0 {
		l.due = 0
		return nil, 0, nil
	}
	r := l.Records[i]
	followed := slices.ContainsFunc(l.Records[i+1:], func(later *record) bool { return later.untaken() > 0 })
	if now < l.due && !followed && r.untaken() < format.ChunkBytesMax {
		return nil, 0, nil
	}
	if followed || r.Gzipped || now-r.grewAt >= partLineTime {
		return r, r.Mark.Length, nil
	}
	from := max(r.Taken, r.Mark.Length-format.ChunkBytesMax)
	data, err := l.read(r, f.buffer[:r.Mark.Length-from], from)
	if end := from + int64(bytes.LastIndexByte(data, '\n')+1); err == nil && end > r.Taken {
		return r, end, nil
	}
	l.due = r.grewAt + partLineTime
	return nil, 0, err
}

// beginEpoch begins one in r. Without r the epoch stays empty, and only tells the receiver of a loss.
func (f *Follower) beginEpoch(l *log, r *record) {
	next := epoch{Sequel: format.Sequel{PreviousNs: l.Epoch.StartedNs, PreviousBytes: uint64(l.Epoch.Length), LostBytes: uint64(l.Lost.Bytes)}}
	if l.Lost.More {
		next.Sequel.Flags = format.MoreLost
	}
	_, _ = rand.Read(next.ID[:]) // documented never to fail
	next.Sequel.Counter, next.StartedNs = f.State.NextStart(f.clock.WallNs())
	for _, other := range l.Records {
		other.Current = other == r
	}
	if r != nil {
		next.Start = r.Taken
	}
	l.Epoch, l.Lost, l.next, l.lengthens = next, loss{}, 0, true
}

// read fills buffer with bytes of r's mark. The file could be truncated and written again at any moment, so
// only a mark that still holds afterwards shows that they are the right ones.
func (l *log) read(r *record, buffer []byte, offset int64) ([]byte, error) {
	data, err := r.source.read(buffer, offset)
	sound := err == nil && len(data) == len(buffer)
	if sound && !r.Gzipped {
		sound, err = r.source.holds(r.Mark)
	}
	if !sound {
		l.stale = true
		return nil, cmp.Or(err, errChanged)
	}
	return data, nil
}

// nextPiece reads the epoch's next piece, which ends with a line if it can.
func (f *Follower) nextPiece(l *log) (piece format.Piece, err error) {
	e, offset := &l.Epoch, max(int64(l.next)-1, 0)
	piece = format.Piece{Name: l.name, Sequel: e.Sequel, Header: format.Header{
		Kind: format.Log, Run: e.ID, StartedNs: e.StartedNs, Offset: uint64(offset), AckedBelow: e.Acked.FirstMissing(0),
	}}
	left := l.readable() - offset
	if left > 0 {
		piece.Data, err = l.read(l.current(), f.buffer[:min(left, int64(f.dataBytesMax(l.name)))], e.Start+offset)
	}
	if end := bytes.LastIndexByte(piece.Data, '\n') + 1; end > 0 && int64(len(piece.Data)) < left {
		piece.Data = piece.Data[:end]
	}
	return piece, err
}

func (f *Follower) send(ctx context.Context, l *log, piece *format.Piece) error {
	answer := ack{log: l, dataBytes: len(piece.Data)}
	answer.from, answer.to = piece.Span()
	err := f.Send(ctx, piece, func(err error) {
		answer.err = err
		f.acks <- answer
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	l.next = answer.to
	l.unacked++
	f.unacked++
	return nil
}

func (f *Follower) settle(a ack) error {
	a.log.unacked--
	f.unacked--
	if a.err == nil {
		a.log.Epoch.Acked.Add(a.from, a.to)
		a.log.ackedBytes += int64(a.dataBytes)
		a.log.unsaved = true
	}
	return a.err
}
