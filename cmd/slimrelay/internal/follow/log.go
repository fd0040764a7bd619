// What is known of one log, and the part of that which is saved.

package follow

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/ranges"
)

// The prefixes of the follower's keys in the journal.
const (
	logKey     = "log/"
	patternKey = "pattern/"
)

// A log is one stream. Its exported fields are saved.
type log struct {
	// Path is what a pattern matched, and Target is where that last led.
	Path, Target string
	// SkipRotated is set until the first look, if the rotated files are older than the wish to follow the log.
	SkipRotated bool
	// LiveIdentity is that of the file which last had the log's name, even if it was empty.
	LiveIdentity identity
	// Records has the oldest first.
	Records []*record
	Epoch   epoch
	// Lost is what was destroyed since the epoch began, and the next one will tell.
	Lost loss

	name  string
	files fileSystem
	log   *slog.Logger
	// listed is what the latest look found.
	listed []*source
	// foundAt is the latest look that found any file.
	foundAt time.Duration
	// next is the first number of the epoch that has not been sent since the start, and unacked counts pieces.
	next    uint64
	unacked int
	// lengthens says that the epoch began since the start. An older one is only finished: had the machine gone back
	// to a snapshot, the places beyond its saved length could have other bytes at the receiver.
	lengthens bool
	// due is when the bytes that are not taken must go, or 0.
	due time.Duration
	// unsaved says that an exported field has changed.
	unsaved bool
	// stale says that a file has changed under a read, so nothing is sent before the next look.
	stale bool
	// These are for the status.
	ackedBytes     int64
	trouble, ruins string
}

// A record follows one file's contents through its renamings, and into its copy or its gzipped form.
type record struct {
	// Stamp is that of the file when it last had just the bytes of Mark.
	Stamp stamp
	Mark  mark
	// Copies are the siblings that have been seen to be copies of this file's beginning.
	Copies []knownCopy
	// Taken is the offset below which the bytes belong to some epoch, or are passed over.
	Taken int64
	// Live says that the file had the log's own name, and Current that the epoch is part of it.
	Live, Current, Gzipped bool

	source *source
	// grewAt is when the file was last seen to grow, and activeAt is when it last grew or was live.
	grewAt, activeAt time.Duration
}

type knownCopy struct {
	Stamp stamp
	Mark  mark
}

// hasCopy reports whether s, whose mark is known, is one of the copies. Gzipping keeps a file's time.
func (r *record) hasCopy(s *source) bool {
	return slices.ContainsFunc(r.Copies, func(c knownCopy) bool {
		return s.knownAs != nil && c.Mark == *s.knownAs && (c.Stamp.Identity == s.stamp.Identity || c.Stamp.ModifiedNs == s.stamp.ModifiedNs)
	})
}

func (r *record) untaken() int64 { return r.Mark.Length - r.Taken }

// An epoch is Length bytes of one file, from Start on. Its numbers are those of [format.Piece.Span].
type epoch struct {
	ID        format.RunID
	StartedNs int64
	Sequel    format.Sequel
	Start     int64
	Length    int64
	Acked     ranges.Set
}

// ackedBytes counts the bytes that are ACKed without a gap.
func (e *epoch) ackedBytes() int64 { return max(int64(e.Acked.FirstMissing(0))-1, 0) }

type loss struct {
	Bytes int64
	// More says that there may have been bytes which the follower never saw.
	More bool
}

// current returns the record that the epoch is part of, or nil if that is gone.
func (l *log) current() *record {
	if i := slices.IndexFunc(l.Records, func(r *record) bool { return r.Current }); i >= 0 {
		return l.Records[i]
	}
	return nil
}

// readable is how much of the epoch its file still has.
func (l *log) readable() int64 {
	if r := l.current(); r != nil {
		return max(min(l.Epoch.Length, r.Taken-l.Epoch.Start), 0)
	}
	return 0
}

// allSent reports whether all that can be read of the epoch has been sent.
func (l *log) allSent() bool { return l.Epoch.StartedNs == 0 || l.next > uint64(l.readable()) }

// waitingBytes counts what is known to be in the files, and is not ACKed.
func (l *log) waitingBytes() int64 {
	waiting := max(l.readable()-l.Epoch.ackedBytes(), 0)
	for _, r := range l.Records {
		waiting += r.untaken()
	}
	return waiting
}

func (l *log) exists() bool {
	_, err := l.files.Stat(l.Path)
	return err == nil
}

// ruin tells of a loss at this end.
func (l *log) ruin(text string, args ...any) {
	l.ruins = fmt.Sprintf("%s: %s", l.Path, fmt.Sprintf(text, args...))
	l.log.Error(l.ruins)
}

func (l *log) encode() (string, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(l)
	return encoded.String(), err
}

func decodeLog(encoded string) (*log, error) {
	l := &log{}
	return l, gob.NewDecoder(strings.NewReader(encoded)).Decode(l)
}
