// Package files carries files and folders. One run of a sender is a transfer: pieces with the
// contents of files, and then pieces with the list of all that it had.
//
// The receiver gathers each file in the store. Once it is whole and checked, the state says that
// it is ready, and only after that state is durable does the file get its name. A receiver that
// starts gives the names again, so a crash at any step leaves the old file or the whole new one.
//
// The package imports format, outbound, store, ranges, progress and vfs/tree. Its caller's lock guards a Receiver.
package files

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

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
}

// A part is the number of a file in the store's folder parts. A number that was committed is never used again.
type part uint64

func (p part) name() string { return strconv.FormatUint(uint64(p), 10) }

type transfer struct {
	Source    string
	StartedNs int64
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
	Part  part
	Bytes ranges.Set
	Sum   uint64
}

// A readyFile is whole, checked and waiting for its name.
type readyFile struct {
	Version version
	Part    part
	Type    format.Type
	Mode    uint16
	// Filerelay means that filerelay sent it, so it and its folders get the usual modes, less the umask.
	Filerelay bool
	// Outdated says that a later transfer of the same source has begun, so this file replaces nothing.
	// Behind is copied from its transfer.
	Outdated, Behind bool
}

func (s *State) earliestFirst() []format.RunID {
	return slices.SortedFunc(maps.Keys(s.Transfers), func(a, b format.RunID) int {
		return cmp.Compare(s.Transfers[a].StartedNs, s.Transfers[b].StartedNs)
	})
}

// later reports whether a transfer from the same source began after t, and whether one such is done.
func (s *State) later(t *transfer) (begun, done bool) {
	for _, other := range s.Transfers {
		if other.Source == t.Source && other.StartedNs > t.StartedNs {
			begun, done = true, done || other.Done
		}
	}
	return begun, done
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
	return names
}

func (s *State) newPart() part {
	s.NextPart++
	return s.NextPart
}
