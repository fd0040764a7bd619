// The sending end: pack files into pieces, and send the list of them last.

package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/outbound"
	"slimhub/cmd/slimrelay/internal/store"
)

// An unreadable is trouble with one file, after which the others are still sent.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// A Sender sends one transfer.
type Sender struct {
	run *outbound.Run
	top string
	// isRound says that the caller names each entry, and tries again for a file that has changed or gone.
	isRound bool
	// piece and listPiece are the entries that wait to fill a piece of contents, and one of the list.
	piece, listPiece []byte
	buffer           []byte
	// listFile holds the full pieces of the list until the end, and listSizes has the size of each.
	listFile  *os.File
	listSizes []int
	// flawed counts the entries that were not sent, or not as they are.
	flawed int
}

// NewRound returns a sender of some of what is in the folder top.
func NewRound(run *outbound.Run, top string) *Sender {
	return &Sender{run: run, top: top, isRound: true, buffer: make([]byte, run.DataBytesMax)}
}

// Send sends a file, or all that is in a folder, and returns once hubs have it on disk.
func Send(ctx context.Context, run *outbound.Run, source string) error {
	top, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	info, err := os.Stat(top)
	if err != nil {
		return err
	}
	s := &Sender{run: run, top: top, buffer: make([]byte, run.DataBytesMax)}
	switch {
	case info.IsDir():
		err = s.sendChildren(ctx, "")
	case info.Mode().IsRegular():
		err = s.sendOrTell(ctx, filepath.Base(source), top)
	default:
		err = fmt.Errorf("%s is neither a file nor a folder: to send what comes out of it, use slimrelay send - < %[1]s", source)
	}
	if err != nil {
		return err
	}
	if err := s.Finish(ctx); err != nil {
		return err
	}
	if s.flawed > 0 {
		return fmt.Errorf("%d files or folders were not sent, or not as they are, and the log names them; hubs have the rest", s.flawed)
	}
	return nil
}

// sendChildren reads a few names at a time, so that a huge folder takes no more memory.
func (s *Sender) sendChildren(ctx context.Context, folder string) error {
	dir, err := os.Open(filepath.Join(s.top, folder))
	if err != nil {
		return unreadable{err}
	}
	defer func() { _ = dir.Close() }() // only read from
	for {
		names, err := dir.Readdirnames(256)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreadable{err}
		}
		for _, name := range names {
			if folder == "" && name == store.Name {
				s.run.Log.Warn("left out: it is a receiver's own", "path", name)
			} else if err := s.sendOrTell(ctx, path.Join(folder, name), filepath.Join(s.top, folder, name)); err != nil {
				return err
			}
		}
	}
}

func (s *Sender) sendOrTell(ctx context.Context, name, local string) error {
	skip, err := s.sendEntry(ctx, name, local)
	if skip != nil {
		s.run.Log.Error("not sent", "path", local, "cause", skip)
		s.flawed++
	}
	return err
}

// Add sends a file or a link of a round, or lists a folder. skip says why that one could not be read.
func (s *Sender) Add(ctx context.Context, name string) (skip, err error) {
	return s.sendEntry(ctx, name, filepath.Join(s.top, name))
}

// sendEntry sends what is at local under the given name, and adds it to the list.
func (s *Sender) sendEntry(ctx context.Context, name, local string) (skip, err error) {
	e := format.Entry{Path: name}
	info, err := os.Lstat(local)
	switch {
	case err != nil:
		err = unreadable{err}
	case info.IsDir():
		if s.describe(&e, format.Folder, info); !s.isRound {
			err = s.sendChildren(ctx, name)
		}
	case info.Mode().IsRegular():
		err = s.sendFile(ctx, &e, local)
	case info.Mode()&fs.ModeSymlink != 0:
		s.describe(&e, format.Link, info)
		err = s.sendLink(ctx, &e, local)
	default:
		s.run.Log.Warn("left out: neither a file, a folder nor a link", "path", local)
		return nil, nil
	}
	if errors.As(err, &unreadable{}) {
		if skip = err; s.isRound && (errors.Is(skip, errChanged) || errors.Is(skip, fs.ErrNotExist)) {
			return skip, nil
		}
		e = format.Entry{Path: name, EntryHeader: format.EntryHeader{Type: format.Unsent}}
	} else if err != nil {
		return nil, err
	}
	return skip, errors.Join(s.addToList(e), ctx.Err())
}

// addToPiece sends the piece that is being filled first, unless the entry still fits it.
func (s *Sender) addToPiece(ctx context.Context, e *format.Entry) (err error) {
	if len(s.piece)+e.EncodedBytes() > s.run.DataBytesMax {
		err = s.sendPiece(ctx)
	}
	s.piece = e.Append(s.piece)
	return err
}

func (s *Sender) sendPiece(ctx context.Context) error {
	full := s.piece
	if len(full) == 0 {
		return nil
	}
	s.piece = s.piece[:0]
	return s.run.Send(ctx, format.Header{Kind: format.Files}, full)
}

func (s *Sender) addToList(e format.Entry) (err error) {
	if len(s.listPiece)+e.EncodedBytes() > s.run.DataBytesMax {
		if s.listFile == nil {
			if s.listFile, err = os.CreateTemp("", "slimrelay-list-"); err != nil {
				return fmt.Errorf("making room for the list of files (TMPDIR says where): %w", err)
			}
			if err := os.Remove(s.listFile.Name()); err != nil {
				return err
			}
		}
		_, err = s.listFile.Write(s.listPiece)
		s.listSizes, s.listPiece = append(s.listSizes, len(s.listPiece)), s.listPiece[:0]
	}
	s.listPiece = e.Append(s.listPiece)
	return err
}

// Finish sends the list, and returns once hubs have the whole transfer on disk. A hub evicts the oldest chunks,
// so the list outlasts what it names.
func (s *Sender) Finish(ctx context.Context) error {
	defer func() { _ = s.listFile.Close() }() // it has no name, if there is one at all
	if err := s.sendPiece(ctx); err != nil {
		return err
	}
	var offset int64
	for _, size := range s.listSizes {
		if _, err := s.listFile.ReadAt(s.buffer[:size], offset); err != nil {
			return err
		}
		if err := s.run.Send(ctx, format.Header{Kind: format.List}, s.buffer[:size]); err != nil {
			return err
		}
		offset += int64(size)
	}
	if err := s.run.Send(ctx, format.Header{Kind: format.List, End: format.Finished}, s.listPiece); err != nil {
		return err
	}
	return s.run.Flush(ctx)
}
