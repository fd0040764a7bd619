// What is wrong with a node, in a word and a sentence.

package watch

import (
	"cmp"
	"slices"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/internal/wire"
)

const (
	// A link flaps if it has begun flappingLinks times within recently.
	flappingLinks = 10
	recently      = 10 * time.Minute
	// failuresMax questions in a row may go unanswered, as they do while a hub declares its keys.
	failuresMax = 2

	lossSpan      = 24 * time.Hour
	behindAfter   = time.Hour
	expiryWarning = 30 * 24 * time.Hour
)

// A Severity orders nodes, the worst first.
type Severity int

const (
	// Bad means that its chunks are not arriving, or are being lost.
	Bad Severity = iota
	// Poor means that it needs a look.
	Poor
	// Fine means that nothing is known to be wrong.
	Fine
	// Retired means that it is revoked.
	Retired
)

// A Verdict is the worst that is known of a node.
type Verdict struct {
	Severity Severity
	State    string
	// Why may hold what the node has said.
	Why string
}

func (n *node) judge(entry folder.Entry, now time.Time) Verdict {
	s, linked := n.Status, n.presence.Linked
	refused := now.Sub(n.presence.Refused) < recently
	expiresWithin := func(span time.Duration) bool { return !entry.Expires.IsZero() && entry.Expires.Sub(now) < span }
	switch {
	case entry.Revoked && refused:
		return Verdict{Retired, "revoked", "it still dials, and is turned away"}
	case entry.Revoked:
		return Verdict{Retired, "revoked", ""}
	case expiresWithin(0):
		return Verdict{Bad, "expired", "give it a new file with add --replace"}
	case !linked && refused:
		return Verdict{Bad, "refused", "it dials with another file than the one on the list"}
	case !linked && n.LastSeen.IsZero():
		return Verdict{Poor, "never dialled", ""}
	case !linked:
		return Verdict{Bad, "silent", "it has no link to the router"}
	case len(n.linkedAt) == flappingLinks && now.Sub(n.linkedAt[0]) < recently:
		return Verdict{Bad, "flapping", "its link keeps dropping, or two machines use its file"}
	case n.failures > failuresMax:
		return Verdict{Bad, "no status", n.problem}
	case s.Stalled:
		return Verdict{Bad, "stalled", "its disk does not answer"}
	case s.Draining:
		return Verdict{Poor, "draining", "it takes no new chunks"}
	case s.Level == wire.Critical:
		return Verdict{Bad, "full", "it refuses new chunks"}
	case now.Sub(n.LostAt) < lossSpan:
		return Verdict{Bad, "lost chunks", "within the last day; slimhub losses lists them"}
	case s.Level == wire.Warning:
		return Verdict{Poor, "filling", "its ring is past the high mark"}
	case s.PendingChunks > 0 && s.OldestPendingRealAgeS > behindAfter.Seconds():
		return Verdict{Poor, "behind", "a chunk has waited for over an hour"}
	case expiresWithin(expiryWarning):
		return Verdict{Poor, "expiring", "its file is good until " + entry.Expires.UTC().Format(time.DateOnly)}
	case refused:
		return Verdict{Poor, "old file", "some machine still dials with the file that was replaced"}
	}
	return Verdict{Fine, "ok", ""}
}

// sortWorstFirst puts the larger backlog first among equals.
func sortWorstFirst(nodes []Node) {
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(b.Status.PendingBytes, a.Status.PendingBytes), cmp.Compare(a.Name, b.Name))
	})
}
