// The sending end: walk a folder, pack its files into pieces, and send the list of them last.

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
	"syscall"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/outbound"
	"slimhub/cmd/slimrelay/internal/store"
)

// modeBits leaves out set-user-id and set-group-id, since owners are not carried.
const modeBits = 0o1777

// An unreadable is trouble with one file, after which the others are still sent.
type unreadable struct{ error }

type sender struct {
	run *outbound.Run
	top string
	// piece and listPiece are the entries that wait to fill a piece of contents, and one of the list.
	piece, listPiece []byte
	buffer           []byte
	// listFile holds the full pieces of the list until the end, and listSizes has the size of each.
	listFile  *os.File
	listSizes []int
	unsent    int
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
	listFile, err := os.CreateTemp("", "slimrelay-list-")
	if err != nil {
		return fmt.Errorf("making room for the list of files (TMPDIR says where): %w", err)
	}
	defer func() { _ = listFile.Close() }() // it has no name
	if err := os.Remove(listFile.Name()); err != nil {
		return err
	}
	s := &sender{run: run, top: top, buffer: make([]byte, run.DataBytesMax), listFile: listFile}
	switch {
	case info.IsDir():
		err = s.sendChildren(ctx, "")
	case info.Mode().IsRegular():
		err = s.sendEntry(ctx, filepath.Base(source), top)
	default:
		err = fmt.Errorf("%s is neither a file nor a folder: to send what comes out of it, use slimrelay send - < %[1]s", source)
	}
	if err != nil {
		return err
	}
	if err := s.sendList(ctx); err != nil {
		return err
	}
	if s.unsent > 0 {
		return fmt.Errorf("%d files or folders were not sent, and the log names them; hubs have the rest", s.unsent)
	}
	return nil
}

// sendChildren reads a few names at a time, so that a huge folder takes no more memory.
func (s *sender) sendChildren(ctx context.Context, folder string) error {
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
			} else if err := s.sendEntry(ctx, path.Join(folder, name), filepath.Join(s.top, folder, name)); err != nil {
				return err
			}
		}
	}
}

// sendEntry sends what is at local under the given name, and adds it to the list.
func (s *sender) sendEntry(ctx context.Context, name, local string) error {
	e := format.Entry{Path: name}
	info, err := os.Lstat(local)
	switch {
	case err != nil:
		err = unreadable{err}
	case info.IsDir():
		describe(&e, format.Folder, info)
		err = s.sendChildren(ctx, name)
	case info.Mode().IsRegular():
		err = s.sendFile(ctx, &e, local)
	case info.Mode()&fs.ModeSymlink != 0:
		describe(&e, format.Link, info)
		err = s.sendLink(ctx, &e, local)
	default:
		s.run.Log.Warn("left out: neither a file, a folder nor a link", "path", local)
		return nil
	}
	if errors.As(err, &unreadable{}) {
		s.run.Log.Error("not sent", "path", local, "cause", err)
		s.unsent++
		e = format.Entry{Path: name, EntryHeader: format.EntryHeader{Type: format.Unsent}}
	} else if err != nil {
		return err
	}
	return errors.Join(s.addToList(e), ctx.Err())
}

func describe(e *format.Entry, kind format.Type, info fs.FileInfo) {
	e.Type, e.Mode, e.ModifiedNs = kind, uint16(info.Sys().(*syscall.Stat_t).Mode&modeBits), info.ModTime().UnixNano()
}

func (s *sender) sendLink(ctx context.Context, e *format.Entry, local string) error {
	target, err := os.Readlink(local)
	if err != nil {
		return unreadable{err}
	}
	e.Size = uint64(len(target))
	if err := s.makeRoom(ctx, e.EncodedBytes()+len(target)); err != nil {
		return err
	}
	s.piece = (&format.Entry{EntryHeader: e.EntryHeader, Path: e.Path, Data: []byte(target)}).Append(s.piece)
	e.FirstPiece, e.EndPiece = s.run.Next, s.run.Next+1
	s.run.Meter.Files.Add(1)
	return nil
}

// sendFile holds back the last part of a file that changes meanwhile, so no receiver finds it whole.
func (s *sender) sendFile(ctx context.Context, e *format.Entry, local string) error {
	file, err := os.OpenFile(local, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0) // it may no longer be a file
	if err != nil {
		return unreadable{err}
	}
	defer func() { _ = file.Close() }() // only read from
	before, err := file.Stat()
	if err != nil {
		return unreadable{err}
	}
	describe(e, format.File, before)
	e.Size = uint64(before.Size())
	headerBytes, slice, sum := e.EncodedBytes(), *e, xxhash.New()
	for last := false; !last; slice.Offset += uint64(len(slice.Data)) {
		sliceBytes := int(min(e.Size-slice.Offset, uint64(s.run.DataBytesMax-headerBytes)))
		if err := s.makeRoom(ctx, headerBytes+sliceBytes); err != nil {
			return err
		}
		slice.Data = s.buffer[:sliceBytes]
		if _, err := io.ReadFull(file, slice.Data); err != nil {
			return unreadable{fmt.Errorf("reading it at byte %d of %d: %w", slice.Offset, e.Size, err)}
		}
		_, _ = sum.Write(slice.Data) // never fails
		if slice.Offset == 0 {
			e.FirstPiece = s.run.Next
		}
		last = slice.Offset+uint64(sliceBytes) == e.Size
		if last {
			after, err := file.Stat()
			if err != nil || !after.Mode().IsRegular() || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
				return unreadable{errors.New("it changed while it was read")}
			}
			slice.Sum = sum.Sum64()
		}
		s.piece = slice.Append(s.piece)
	}
	e.EndPiece = s.run.Next + 1
	s.run.Meter.Files.Add(1)
	return nil
}

// makeRoom sends the piece that is being filled, unless that many bytes still fit it.
func (s *sender) makeRoom(ctx context.Context, bytes int) error {
	if len(s.piece) == 0 || len(s.piece)+bytes <= s.run.DataBytesMax {
		return nil
	}
	full := s.piece
	s.piece = s.piece[:0]
	return s.run.Send(ctx, format.Header{Kind: format.Files}, full)
}

func (s *sender) addToList(e format.Entry) (err error) {
	if len(s.listPiece)+e.EncodedBytes() > s.run.DataBytesMax {
		_, err = s.listFile.Write(s.listPiece)
		s.listSizes, s.listPiece = append(s.listSizes, len(s.listPiece)), s.listPiece[:0]
	}
	s.listPiece = e.Append(s.listPiece)
	return err
}

// sendList ends the transfer. A hub evicts the oldest chunks, so the list outlasts what it names.
func (s *sender) sendList(ctx context.Context) error {
	if err := s.makeRoom(ctx, s.run.DataBytesMax); err != nil {
		return err
	}
	if _, err := s.listFile.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for _, size := range s.listSizes {
		if _, err := io.ReadFull(s.listFile, s.buffer[:size]); err != nil {
			return err
		}
		if err := s.run.Send(ctx, format.Header{Kind: format.List}, s.buffer[:size]); err != nil {
			return err
		}
	}
	if err := s.run.Send(ctx, format.Header{Kind: format.List, End: format.Finished}, s.listPiece); err != nil {
		return err
	}
	return s.run.Flush(ctx)
}
