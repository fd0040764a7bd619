// Taking pieces in, in any order and any number of times, until a file is whole.

package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/store"
)

// A Receiver rebuilds files in the folder that its store is in.
type Receiver struct {
	// Finished counts the transfers that it has completed.
	Finished int

	state *State
	store *store.Store
	meter *progress.Meter
	parts *os.File
	tree  tree
}

// NewReceiver goes on from state. Call AfterCommit before anything else.
func NewReceiver(state *State, s *store.Store, meter *progress.Meter) (*Receiver, error) {
	if state.Transfers == nil {
		state.Transfers = map[format.RunID]*transfer{}
	}
	inUse := state.partsInUse()
	if err := s.RemoveUnneeded(store.Parts, func(name string) bool { return inUse[name] }); err != nil {
		return nil, err
	}
	parts, err := s.Open(store.Parts)
	return &Receiver{state: state, store: s, meter: meter, parts: parts, tree: tree{top: s.Folder}}, err
}

// Accept writes a piece of a transfer to the store. It is safe after the next Commit.
func (r *Receiver) Accept(piece *format.Piece) error {
	entries, err := format.ParseEntries(piece.Data)
	if err != nil {
		return format.Unusable{Cause: err}
	}
	t := r.state.Transfers[piece.Run]
	if t == nil {
		t = &transfer{Source: piece.Name, StartedNs: piece.StartedNs}
		_, t.Behind = r.state.later(t)
		t.Replaced = t.Behind
		r.state.Transfers[piece.Run] = t
	}
	if t.Seen.Has(piece.Number) {
		return nil
	}
	r.store.Changed = true
	if piece.Kind == format.List {
		err = r.keepList(t, piece)
	} else {
		err = r.keepEntries(t, entries)
	}
	if err != nil {
		return err
	}
	t.Seen.Add(piece.Number, piece.Number+1)
	if piece.End != 0 {
		t.Pieces = piece.Number + 1
	}
	return nil
}

// AcceptFilerelay is Accept for a chunk that filerelay sealed.
func (r *Receiver) AcceptFilerelay(plaintext []byte) error {
	e, err := format.ParseFilerelay(plaintext)
	if err != nil {
		return format.Unusable{Cause: err}
	}
	r.store.Changed = true
	if e.Type == format.Folder {
		if e.Path == "." {
			return nil
		}
		_, err := r.tree.open(e.Path, filerelayFolderMode)
		return r.reportUnlessFatal(e.Path, err)
	}
	return r.keepFile(&r.state.Filerelay, &e, readyFile{Filerelay: true})
}

func (r *Receiver) keepList(t *transfer, piece *format.Piece) error {
	if t.List == nil {
		t.List = map[uint64]part{}
	}
	t.List[piece.Number] = r.state.newPart()
	return r.store.WriteFile(t.List[piece.Number].path(), piece.Data, 0o600)
}

func (r *Receiver) keepEntries(t *transfer, entries []format.Entry) (err error) {
	ready := readyFile{Behind: t.Behind}
	ready.Outdated, _ = r.state.later(t)
	for i := 0; i < len(entries) && err == nil; i++ {
		switch e := &entries[i]; e.Type {
		case format.File:
			err = r.keepFile(&t.Partials, e, ready)
		case format.Link:
			err = r.keepLink(e, ready)
		}
	}
	return err
}

func (r *Receiver) keepLink(e *format.Entry, ready readyFile) error {
	link := r.state.newPart()
	err := checkLink(e.Path, string(e.Data))
	if err == nil {
		err = r.store.Symlink(string(e.Data), link.path())
	}
	if err == nil {
		r.addReady(ready, e, link)
	}
	return r.reportUnlessFatal(e.Path, err)
}

// keepFile writes part of a file, and makes the file ready if that was the last to come.
func (r *Receiver) keepFile(partials *map[version]*partial, e *format.Entry, ready readyFile) error {
	file, begun := (*partials)[versionOf(e)]
	if !begun {
		file = &partial{Part: r.state.newPart()}
	}
	mode := fs.FileMode(0o600)
	if ready.Filerelay {
		mode = fs.FileMode(e.Mode)
	}
	if err := r.writeAt(file.Part, begun, mode, e); errors.Is(err, syscall.EFBIG) {
		if !begun {
			r.store.RemoveLater(file.Part.path())
		}
		return format.Unusable{Cause: fmt.Errorf("%q is larger than a file may be here", e.Path)}
	} else if err != nil {
		return err
	}
	end := e.Offset + uint64(len(e.Data))
	file.Bytes.Add(e.Offset, end)
	if end == e.Size {
		file.Sum = e.Sum
	}
	if file.Bytes.FirstMissing(0) < e.Size {
		if *partials == nil {
			*partials = map[version]*partial{}
		}
		(*partials)[versionOf(e)] = file
		return nil
	}
	delete(*partials, versionOf(e))
	sound, err := r.check(file, e, ready.Filerelay)
	if sound {
		r.addReady(ready, e, file.Part)
	} else if err == nil {
		r.store.Problem("%q failed its check, and was not kept: send it again", e.Path)
		r.store.RemoveLater(file.Part.path())
	}
	return err
}

func (r *Receiver) writeAt(p part, begun bool, mode fs.FileMode, e *format.Entry) error {
	flags := os.O_WRONLY
	if !begun {
		flags |= os.O_CREATE | os.O_EXCL
	}
	file, err := r.store.OpenFile(p.path(), flags, mode)
	if errors.Is(err, fs.ErrNotExist) && begun {
		return nil // someone removed it, which its check will show
	} else if err != nil {
		return err
	}
	_, err = file.WriteAt(e.Data, int64(e.Offset))
	r.store.Wrote(file, len(e.Data))
	return errors.Join(err, file.Close())
}

// check reads back a file that came in several entries, of which last is the latest.
func (r *Receiver) check(file *partial, last *format.Entry, hasNoSum bool) (sound bool, err error) {
	written, err := r.store.Open(file.Part.path())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = written.Close() }() // only read from
	if hasNoSum {
		return true, nil
	}
	if uint64(len(last.Data)) == last.Size {
		return xxhash.Sum64(last.Data) == file.Sum, nil
	}
	sum := xxhash.New()
	_, err = io.Copy(sum, written)
	return err == nil && sum.Sum64() == file.Sum, err
}

func (r *Receiver) addReady(ready readyFile, e *format.Entry, p part) {
	ready.Version, ready.Type, ready.Mode, ready.Part = versionOf(e), e.Type, e.Mode&modeBits, p
	r.state.Ready = append(r.state.Ready, ready)
}
