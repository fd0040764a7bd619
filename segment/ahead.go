// Reading ahead, past the page cache, for a reader that goes through records in bulk. Bringing them into
// the cache would cost more processor time than sending them, and they are read only once.
//
// It is only a short cut. Whatever it cannot serve is read in the usual way, which also deals with errors.

package segment

import (
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// ReadAhead is for a reader that lives long, and reads each chunk in turn. It takes up to 512 KiB until Close.
// A reader of a few chunks is better served by the page cache, which keeps the rest for the next one.
func (rd *Reader) ReadAhead() {
	rd.ahead.forget()
	rd.ahead = &readAhead{}
}

// A stretch is synced bytes of the reader's file. They never change within a generation.
type stretch struct {
	blocks   vfs.Memory
	from, to int64
}

func (s stretch) has(offset int64) bool { return offset >= s.from && offset < s.to }

type readAhead struct {
	// memory holds the blocks of both stretches. It is nil until it is needed.
	memory vfs.Memory
	// current is being used up while job, if any, fills next.
	current, next stretch
	job           *vfs.Job
	// leftOut is read in the usual way, since it was cached or could not be read ahead.
	leftOut stretch
}

// readFromAhead reports whether it has filled p, which ends at or before syncedEnd.
func (rd *Reader) readFromAhead(p []byte, offset, syncedEnd int64) bool {
	for a := rd.ahead; len(p) > 0; {
		if !a.current.has(offset) && !rd.advanceTo(offset, syncedEnd) {
			return false
		}
		n := copy(p, a.current.blocks[offset-a.current.from:a.current.to-a.current.from])
		p, offset = p[n:], offset+int64(n)
	}
	return true
}

// advanceTo makes the current stretch one that has offset, and starts on the one after it.
func (rd *Reader) advanceTo(offset, syncedEnd int64) bool {
	a, size := rd.ahead, int64(rd.ring.bufferBytes())
	if a.job == nil || !a.next.has(offset) {
		if syncedEnd-offset < rd.ring.bulkBytes() || a.leftOut.has(offset) {
			return false
		}
		if wanted := min(size, syncedEnd-offset); rd.file.Cached(offset, int(wanted)) || !a.allocate(int(size)) {
			a.leftOut = stretch{from: offset, to: offset + wanted}
			return false
		}
		rd.fillNext(offset, syncedEnd)
	}
	if a.wait() != nil {
		a.leftOut = stretch{from: a.next.from, to: a.next.to}
		return false
	}
	a.current, a.next = a.next, a.current
	if a.current.to < syncedEnd {
		rd.fillNext(a.current.to, syncedEnd)
	}
	return true
}

func (rd *Reader) fillNext(offset, syncedEnd int64) {
	a, from := rd.ahead, offset-offset%cell.BlockBytes
	_ = a.wait() // the reader has jumped over that stretch
	a.next.from, a.next.to = from, min(from+int64(len(a.next.blocks)), syncedEnd)
	file, blocks := rd.file, a.next.blocks[:cell.RoundUp(a.next.to-from, cell.BlockBytes)]
	a.job = rd.ring.machine.Start(func() error {
		_, err := file.ReadUncached(blocks, from)
		return err
	})
}

func (a *readAhead) wait() error {
	job := a.job
	if job == nil {
		return nil
	}
	a.job = nil
	return job.Wait()
}

// allocate reports whether there is memory for two stretches of this size.
func (a *readAhead) allocate(size int) bool {
	if a.memory == nil {
		memory, err := vfs.NewMemory(2 * size)
		if err != nil {
			return false
		}
		a.memory, a.current.blocks, a.next.blocks = memory, memory[:size], memory[size:]
	}
	return true
}

// forget gives the memory back, and leaves the file to the reader. a may be nil.
func (a *readAhead) forget() {
	if a != nil {
		_ = a.wait() // nobody wants those bytes
		a.memory.Free()
		*a = readAhead{}
	}
}
