// Package files carries files and folders. One run of a sender is a transfer: pieces with the
// contents of files, and then pieces with the list of all that it had.
//
// The receiver gathers each file in the store. Once it is whole and checked, the state says that
// it is ready, and only after that state is durable does the file get its name. A receiver that
// starts gives the names again, so a crash at any step leaves the old file or the whole new one.
//
// The package imports format, outbound, store, ranges, progress, status and vfs/tree. Its caller's lock guards a Receiver.
package files

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/ranges"
)

// State is what a receiver of files remembers from one start to the next.
type State struct {
	Transfers map[format.RunID]*transfer
	// Filerelay has the incomplete files from filerelay, which knew no transfers.
	Filerelay map[version]*partial
	Ready     []readyFile
	NextPart  part
	Watchers  map[watcherID]*watcher
	Parked    []parkedPiece
	// FirstSender is the one whose files have no label, and SeveralSenders says that there has been another.
	FirstSender    string
	SeveralSenders bool
}

// A part is the number of a file in the store's folder parts. A number that was committed is never used again.
type part uint64

func (p part) name() string { return strconv.FormatUint(uint64(p), 10) }

type transfer struct {
	Source string
	// StartedNs orders the transfers of a source. It is ClaimedNs, the sender's word, unless that was shown to be too early.
	StartedNs, ClaimedNs int64
	// Arrival is that of the first piece that came. The other fields here are as in format.Sequel.
	Arrival    Arrival
	Counter    uint32
	IsRound    bool
	PreviousNs int64
	// Seen has the numbers of the pieces that came.
	Seen ranges.Set
	// Pieces is how many pieces the transfer has, or 0 until the last has come.
	Pieces   uint64
	Partials map[version]*partial
	// List has the parts that hold the pieces of the list, by the number of the piece.
	List map[uint64]part

	// Done means that every piece came, and the folders have their modes and times.
	Done bool
	// Behind means that a later transfer of its source was already done when its first piece came.
	Behind bool
	// Replaced means that it is incomplete, and a later transfer of its source is done.
	Replaced bool
	// Reported means that it was replaced, and the user has been told what is still missing.
	Reported bool

	// lastSeen is when its latest piece came. It is not saved.
	lastSeen time.Time
}

// A version tells one content of a file from another.
type version struct {
	Path       string
	Size       uint64
	ModifiedNs int64
}

func versionOf(e *format.Entry) version { return version{e.Path, e.Size, e.ModifiedNs} }

// A partial is a file of which some bytes have come.
type partial struct {
	Part part
	// Bytes has those that came, and Holes those of them that have no blocks.
	Bytes, Holes ranges.Set
	Sum          uint64
}

// A readyFile is whole, checked and waiting for its name.
type readyFile struct {
	Version version
	Part    part
	Type    format.Type
	Mode    uint16
	Holes   ranges.Set
	// Filerelay means that filerelay sent it, so it and its folders get the usual modes, less the umask.
	Filerelay bool
	// Outdated says that a later transfer of the same source has begun, so this file replaces nothing.
	// Behind and IsRound are copied from its transfer.
	Outdated, Behind, IsRound bool
	// Sender is "" if that is not known.
	Sender string
}

func (s *State) earliestFirst() []format.RunID {
	return slices.SortedFunc(maps.Keys(s.Transfers), func(a, b format.RunID) int {
		return cmp.Compare(s.Transfers[a].StartedNs, s.Transfers[b].StartedNs)
	})
}

// partsInUse returns the names of the parts that the state needs.
func (s *State) partsInUse() map[string]bool {
	names := map[string]bool{}
	for _, t := range s.Transfers {
		for _, file := range t.Partials {
			names[file.Part.name()] = true
		}
		for _, piece := range t.List {
			names[piece.name()] = true
		}
	}
	for _, file := range s.Filerelay {
		names[file.Part.name()] = true
	}
	for _, file := range s.Ready {
		names[file.Part.name()] = true
	}
	for _, piece := range s.Parked {
		names[piece.Part.name()] = true
	}
	return names
}

func (s *State) newPart() part {
	s.NextPart++
	return s.NextPart
}
