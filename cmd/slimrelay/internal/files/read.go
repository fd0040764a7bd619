// Reading one file or link into entries.

package files

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"slimhub/cmd/slimrelay/internal/format"
)

const (
	// modeBits leaves out set-user-id and set-group-id, since owners are not carried.
	modeBits = 0o1777
	// holesMax bounds what a receiver remembers of one file. Further holes go as zeros, which pack to almost nothing.
	holesMax = 1 << 14
)

var errChanged = errors.New("it changed while it was read")

func (s *Sender) describe(e *format.Entry, kind format.Type, info fs.FileInfo) {
	modified := info.ModTime()
	e.Type, e.Mode, e.ModifiedNs = kind, uint16(info.Sys().(*syscall.Stat_t).Mode&modeBits), modified.UnixNano()
	if !time.Unix(0, e.ModifiedNs).Equal(modified) {
		if e.ModifiedNs = math.MaxInt64; modified.Unix() < 0 {
			e.ModifiedNs = -math.MaxInt64
		}
		s.run.Log.Error("sent with another time: only the years 1678 to 2261 can be carried", "path", e.Path, "year", modified.Year())
		s.flawed++
	}
}

func (s *Sender) sendLink(ctx context.Context, e *format.Entry, local string) error {
	target, err := os.Readlink(local)
	if err != nil {
		return unreadable{err}
	}
	e.Size = uint64(len(target))
	err = s.addToPiece(ctx, &format.Entry{EntryHeader: e.EntryHeader, Path: e.Path, Data: []byte(target)})
	e.FirstPiece, e.EndPiece = s.run.Next, s.run.Next+1
	s.run.Meter.Files.Add(1)
	return err
}

// nextHole returns the first hole at or after offset. Where there is none, or the file system cannot tell, both ends are size.
func nextHole(file *os.File, offset, size int64) (from, to int64) {
	from, err := file.Seek(offset, unix.SEEK_HOLE)
	if err != nil || from >= size {
		return size, size
	}
	to, err = file.Seek(from, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return from, size
	} else if err != nil || to == from {
		return size, size
	}
	return from, min(to, size)
}

// sendFile holds back the last part of a file that changes meanwhile, so no receiver finds it whole.
func (s *Sender) sendFile(ctx context.Context, e *format.Entry, local string) error {
	file, err := os.OpenFile(local, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0) // it may no longer be a file
	if err != nil {
		return unreadable{err}
	}
	defer func() { _ = file.Close() }() // only read from
	before, err := file.Stat()
	if err != nil {
		return unreadable{err}
	}
	s.describe(e, format.File, before)
	size, sum, holes := before.Size(), xxhash.New(), 0
	if e.Size = uint64(size); e.Size > format.FileBytesMax {
		return unreadable{errors.New("it is larger than 2 EiB")}
	}
	holeFrom, holeTo := size, size
	if before.Sys().(*syscall.Stat_t).Blocks*512 < size {
		holeFrom, holeTo = nextHole(file, 0, size)
	}
	for offset, last := int64(0), false; !last; {
		slice := *e
		slice.Offset = uint64(offset)
		if offset == holeFrom && holeFrom < holeTo {
			slice.Type, slice.Data = format.Hole, binary.BigEndian.AppendUint64(s.buffer[:0], uint64(holeTo-holeFrom))
			if holeFrom, holeTo = nextHole(file, holeTo, size); holes == holesMax {
				holeFrom, holeTo = size, size
			}
			holes++
		} else {
			slice.Data = s.buffer[:min(holeFrom-offset, int64(s.run.DataBytesMax-e.EncodedBytes()))]
			if _, err := file.ReadAt(slice.Data, offset); errors.Is(err, io.EOF) {
				return unreadable{fmt.Errorf("%w: it ends before byte %d", errChanged, size)}
			} else if err != nil {
				return unreadable{fmt.Errorf("reading it at byte %d of %d: %w", offset, size, err)}
			}
			_, _ = sum.Write(slice.Data) // never fails
		}
		offset += int64(slice.Length())
		if last = offset == size; last {
			after, err := file.Stat()
			if err != nil || !after.Mode().IsRegular() || after.Size() != size || !after.ModTime().Equal(before.ModTime()) {
				return unreadable{errChanged}
			}
			slice.Sum = sum.Sum64()
		}
		if err := s.addToPiece(ctx, &slice); err != nil {
			return err
		}
		if slice.Offset == 0 {
			e.FirstPiece = s.run.Next
		}
	}
	e.EndPiece = s.run.Next + 1
	s.run.Meter.Files.Add(1)
	return nil
}
