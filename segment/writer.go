// Writing one segment from its start: records through a buffer, then the directory.
// Which segment, and when it is synced, is the caller's business.
//
// A few records go through the page cache, where a live consumer finds them. Records in bulk go past it,
// which takes a fraction of the processor time. Either way one write is made at a time, and only a sync
// makes it durable.

package segment

import (
	"errors"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

type writer struct {
	geometry
	file vfs.File
	seed seed
	// summary includes records that are not synced yet.
	summary
	directory []byte

	// buffer holds the bytes from bufferStart, a block boundary, to End. Only whole blocks are
	// written: a part of one would make the kernel read the stale rest from the disk first.
	buffer      []byte
	bufferStart int64
	// memory is what buffer lies in. It is aligned, as uncached writes need.
	memory vfs.Memory
	// unwritten says that the buffer holds bytes that the kernel has not got.
	unwritten bool
	// flushedTo is what End was at the last flush.
	flushedTo uint32
	// touchedTo is how far the file is known to have been written, in this generation or the last.
	touchedTo int64
}

// newWriter returns a writer that must be closed.
func newWriter(g geometry) (*writer, error) {
	memory, err := vfs.NewMemory(g.writeBufferBytes())
	return &writer{geometry: g, directory: make([]byte, g.recordsMax*entryBytes), memory: memory, buffer: memory[:0]}, err
}

// resume goes on after the records that from describes, and takes over the file.
// If the last block cannot be read, it closes the file and stays as it was.
func (w *writer) resume(file vfs.File, s seed, from summary) error {
	lastBlock := make([]byte, from.End%cell.BlockBytes)
	start := int64(from.End) - int64(len(lastBlock))
	if len(lastBlock) > 0 {
		if err := vfs.ReadPadded(vfs.PastCache(file), lastBlock, start); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	err := w.closeFile()
	w.file, w.seed, w.summary, w.touchedTo = file, s, from, int64(from.End)
	w.buffer, w.bufferStart, w.flushedTo = append(w.buffer[:0], lastBlock...), start, from.End
	return err
}

func (w *writer) fits(length int) bool {
	return int(w.Records) < w.recordsMax && int64(w.End)+recordBytes(length) <= w.segmentBytes
}

// add appends a record that fits. It fills in the header's ordinal.
func (w *writer) add(h recordHeader, payload []byte) error {
	offset := int64(w.End)
	h.ordinal = int(w.Records)
	dirEntry{id: h.id, seq: h.Seq, offset: offset, length: h.length}.encode(entryAt(w.directory, h.ordinal), w.seed, h.ordinal)
	w.note(h, offset)

	var raw [recordHeaderBytes]byte
	var padding [recordAlignment]byte
	h.encode(&raw, w.seed, offset)
	if err := w.put(raw[:]); err != nil {
		return err
	}
	if err := w.put(payload); err != nil {
		return err
	}
	return w.put(padding[:int64(w.End)-offset-recordHeaderBytes-int64(h.length)])
}

// note extends a summary to the record at offset.
func (s *summary) note(h recordHeader, offset int64) {
	if s.Records == 0 {
		s.FirstArrivalNs = h.ArrivalNs
	}
	s.Records, s.End = uint32(h.ordinal+1), uint32(offset+recordBytes(h.length))
	s.LastSeq, s.LastArrivalNs, s.LastRunningMs = h.Seq, h.ArrivalNs, h.RunningMs
}

// room is how long the buffer may get. Writes that end on multiples of its size let the kernel use
// its largest pages.
func (w *writer) room() int { return cap(w.buffer) - int(w.bufferStart%int64(cap(w.buffer))) }

func (w *writer) put(p []byte) error {
	for len(p) > 0 {
		room := w.room()
		n := copy(w.buffer[len(w.buffer):room], p)
		w.buffer, p, w.unwritten = w.buffer[:len(w.buffer)+n], p[n:], true
		if len(w.buffer) == room {
			if err := w.write(room); err != nil {
				return err
			}
		}
	}
	return nil
}

// flush hands the buffer to the kernel, and keeps the last block if it is not full.
func (w *writer) flush() error {
	return w.flushPaddedTo(cell.RoundUp(len(w.buffer), cell.BlockBytes))
}

// flushAhead is flush that also zeroes the next blocks if they are untouched. The first write to an
// allocated block changes the file's metadata, which doubles the time of a small sync: this way one
// sync pays for many.
func (w *writer) flushAhead() error {
	if int64(w.End) <= w.touchedTo {
		return w.flush()
	}
	return w.flushPaddedTo(int(min(cell.RoundUp(int64(w.End), int64(w.bufferBytes())), w.segmentBytes) - w.bufferStart))
}

func (w *writer) flushPaddedTo(length int) error {
	err := w.write(length)
	w.flushedTo = w.End
	return err
}

// write writes the buffer, padded with zeros to length.
func (w *writer) write(length int) (err error) {
	if !w.unwritten {
		return nil
	}
	blocks := w.buffer[:length]
	w.touchedTo = max(w.touchedTo, w.bufferStart+int64(length))
	clear(blocks[len(w.buffer):])
	if max(int64(length), int64(w.End-w.flushedTo)) >= w.bulkBytes() {
		err = w.file.WriteUncached(blocks, w.bufferStart)
	} else {
		_, err = w.file.WriteAt(blocks, w.bufferStart)
	}
	if err != nil {
		return err
	}
	whole := len(w.buffer) - len(w.buffer)%cell.BlockBytes
	w.buffer = w.buffer[:copy(w.buffer, w.buffer[whole:])]
	w.bufferStart += int64(whole)
	w.unwritten = false
	return nil
}

// finish writes what is buffered, and the directory.
func (w *writer) finish() error {
	if err := w.flush(); err != nil {
		return err
	}
	_, err := w.file.WriteAt(w.directory[:w.Records*entryBytes], directoryOffset)
	return err
}

func (w *writer) close() error {
	w.buffer = nil
	w.memory.Free()
	return w.closeFile()
}

func (w *writer) closeFile() error {
	file := w.file
	w.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}
