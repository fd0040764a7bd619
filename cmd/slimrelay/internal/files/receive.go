// Taking pieces in, in any order and any number of times, until a file is whole.

package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/progress"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// A Receiver rebuilds files in the folder that its store is in.
type Receiver struct {
	// Finished counts the transfers that it has completed.
	Finished int
	// ParkedMax bounds the parked pieces, unless it is 0.
	ParkedMax int
	// IsStream, if set, reports whether a stream has that name.
	IsStream func(name string) bool

	state  *State
	store  *store.Store
	meter  *progress.Meter
	walker walker
}

// NewReceiver goes on from state. Call AfterCommit before anything else.
func NewReceiver(state *State, s *store.Store, meter *progress.Meter) (*Receiver, error) {
	if state.Transfers == nil {
		state.Transfers = map[format.RunID]*transfer{}
	}
	for _, file := range state.Ready { // release affae6c committed these with no mode or time yet
		if err := file.stamp(s.Parts, file.Part.name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return &Receiver{state: state, store: s, meter: meter, walker: walker{store: s}}, nil
}

// Accept writes a piece of a transfer to the store. It is safe after the next Commit.
func (r *Receiver) Accept(piece *format.Piece, arrival Arrival) error {
	entries, err := format.ParseEntries(piece.Data)
	if err != nil {
		return format.Unusable{Cause: err}
	}
	t := r.state.Transfers[piece.Run]
	if t == nil {
		if piece.Flags&format.Round != 0 && r.state.watcherOf(piece.Name, piece.Counter).Over.Has(uint64(piece.StartedNs)) {
			return nil
		}
		r.forgetIncomplete()
		t = r.state.newTransfer(piece, arrival)
		r.state.Transfers[piece.Run] = t
	}
	t.lastSeen = time.Now()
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
		_, err := r.walker.open(e.Path, filerelayFolderMode)
		return r.reportUnlessFatal(e.Path, err)
	}
	return r.keepFile(&r.state.Filerelay, &e, readyFile{Filerelay: true})
}

func (r *Receiver) keepList(t *transfer, piece *format.Piece) error {
	if t.List == nil {
		t.List = map[uint64]part{}
	}
	t.List[piece.Number] = r.state.newPart()
	return tree.WriteFile(r.store.Parts, t.List[piece.Number].name(), os.O_TRUNC, piece.Data)
}

func (r *Receiver) keepEntries(t *transfer, entries []format.Entry) (err error) {
	ready := readyFile{Behind: t.Behind, IsRound: t.IsRound, Sender: r.state.senderOf(t)}
	r.store.Effort += len(entries)
	ready.Outdated, _ = r.state.later(t)
	for i := 0; i < len(entries) && err == nil; i++ {
		before := len(r.state.Ready)
		switch e := &entries[i]; e.Type {
		case format.File, format.Hole:
			err = r.keepFile(&t.Partials, e, ready)
		case format.Link:
			err = r.keepLink(e, ready)
		}
		if t.IsRound && len(r.state.Ready) > before {
			r.state.Ready[before].Outdated = r.state.watcherOf(t.Source, t.Counter).claim(entries[i].Path, t.StartedNs)
		}
	}
	return err
}

func (r *Receiver) keepLink(e *format.Entry, ready readyFile) error {
	link := r.state.newPart()
	err := checkLink(e.Path, string(e.Data))
	if err == nil {
		err = r.store.Parts.Symlink(string(e.Data), link.name())
	}
	if err != nil {
		return r.reportUnlessFatal(e.Path, err)
	}
	return r.addReady(ready, e, link)
}

// keepFile writes part of a file, and makes the file ready if that was the last to come.
func (r *Receiver) keepFile(partials *map[version]*partial, e *format.Entry, ready readyFile) error {
	file, begun := (*partials)[versionOf(e)]
	if !begun {
		file = &partial{Part: r.state.newPart()}
	}
	err := r.write(file.Part, begun, ready.Filerelay, e)
	removed := begun && errors.Is(err, fs.ErrNotExist) // by someone else, so the file will fail its check
	if errors.Is(err, syscall.EFBIG) {
		return format.Unusable{Cause: fmt.Errorf("%q is larger than a file may be here", e.Path)}
	} else if err != nil && !removed {
		return err
	}
	end := e.Offset + e.Length()
	if file.Bytes.Add(e.Offset, end); e.Type == format.Hole {
		file.Holes.Add(e.Offset, end)
	}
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
	sound := !removed
	if sound && !ready.Filerelay { // filerelay sent no sums
		sum, err := r.sum(file, e)
		if err != nil {
			return err
		}
		sound = sum == file.Sum
	}
	if !sound {
		r.store.Problem("%q failed its check, and was not kept: send it again", e.Path)
		return nil
	}
	ready.Holes = file.Holes
	return r.addReady(ready, e, file.Part)
}

func (r *Receiver) write(p part, begun, filerelay bool, e *format.Entry) error {
	flags, mode := os.O_WRONLY, uint32(0o600)
	if !begun {
		flags |= os.O_CREATE | os.O_EXCL
	} else if e.Mode&0o600 != 0o600 {
		// It may have been whole, and got that mode, just before a crash. If this fails, so does the write.
		_ = r.store.Parts.SetMode(p.name(), mode)
	}
	if filerelay {
		mode = uint32(e.Mode)
	}
	file, err := r.store.Parts.Open(p.name(), flags, mode)
	if err != nil {
		return err
	}
	if e.Type == format.Hole {
		err = file.Truncate(int64(e.Size))
	} else {
		_, err = file.WriteAt(e.Data, int64(e.Offset))
	}
	return errors.Join(err, file.Close())
}

// sum reads a file back, unless last, which is the latest of its entries, has all of it.
func (r *Receiver) sum(p *partial, last *format.Entry) (uint64, error) {
	if last.Type == format.File && uint64(len(last.Data)) == last.Size {
		return xxhash.Sum64(last.Data), nil
	}
	digest := xxhash.New()
	err := tree.With(r.store.Parts, p.Part.name(), os.O_RDONLY, func(file tree.File) error {
		for _, data := range p.Holes.Gaps(last.Size) {
			if _, err := io.Copy(digest, io.NewSectionReader(file, int64(data.From), int64(data.To-data.From))); err != nil {
				return err
			}
		}
		return nil
	})
	return digest.Sum64(), err
}

// addReady sets the mode and time before the commit. After it, a power cut could keep the file's name and lose them.
func (r *Receiver) addReady(ready readyFile, e *format.Entry, p part) error {
	ready.Version, ready.Type, ready.Mode, ready.Part = versionOf(e), e.Type, e.Mode&modeBits, p
	if e.Type == format.Hole {
		ready.Type = format.File
	}
	r.state.Ready = append(r.state.Ready, ready)
	if err := r.label(r.store.Parts, p.name(), ready); err != nil {
		return err
	}
	if err := ready.stamp(r.store.Parts, p.name()); err != nil {
		return err
	}
	r.checkTime(r.store.Parts, p.name(), e)
	return nil
}

// checkTime tells of a time that the file system has changed in silence. Every one can hold the years 1981 to 2037.
func (r *Receiver) checkTime(folder tree.Folder, name string, e *format.Entry) {
	want := time.Unix(0, e.ModifiedNs).UTC()
	if want.Year() > 1980 && want.Year() < 2038 {
		return
	}
	if info, err := folder.Stat(name); err == nil && time.Unix(0, info.ModifiedNs).Sub(want).Abs() > 2*time.Second {
		r.store.Problem("%q has another time than %s, which this file system cannot hold", e.Path, want.Format(time.RFC3339))
	}
}

// stamp gives name the file's mode and time.
func (f readyFile) stamp(folder tree.Folder, name string) error {
	return setModeAndTime(folder, name, f.Mode, f.Type == format.File && !f.Filerelay, f.Version.ModifiedNs)
}
