// One file of a log, plain or gzipped, and the marks by which its contents are known again.

package follow

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"

	"slimhub/cmd/slimrelay/internal/format"
)

const (
	// markBytes is how much is hashed at each end of a mark.
	markBytes = 4 << 10
	// holeBytesMin is the smallest hole that a file system makes.
	holeBytesMin = 512
)

// errChanged means that rotation is at work, and that a new look will do better.
var errChanged = errors.New("its files changed while they were read")

// A mark describes the first Length bytes of a file. A file holds it if it begins with such bytes.
type mark struct {
	Length     int64
	Head, Tail uint64
}

// A source is a file as one look found it. It is opened when it is first read.
type source struct {
	files   fileSystem
	path    string
	stamp   stamp
	file    file
	gunzip  *gunzip
	knownAs *mark
	// damaged is set for a gzipped file that breaks off. Its contents are what comes before that.
	damaged bool
}

func (s *source) gzipped() bool { return strings.HasSuffix(s.path, ".gz") }

func (s *source) open() error {
	if s.file != nil {
		return nil
	}
	opened, err := s.files.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return errChanged
	} else if err != nil {
		return err
	}
	now, err := opened.Stamp()
	if err == nil && now.Identity != s.stamp.Identity {
		err = errChanged
	}
	if err != nil {
		return errors.Join(err, opened.Close())
	}
	s.file = opened
	return nil
}

func (s *source) close() {
	if s != nil && s.file != nil {
		_ = s.file.Close() // only read from
		s.file, s.gunzip = nil, nil
	}
}

// read returns the contents at offset, which fill buffer unless they end before.
func (s *source) read(buffer []byte, offset int64) ([]byte, error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	if s.gzipped() {
		return s.readGzipped(buffer, offset)
	}
	size, err := s.file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:size], err
}

// hash returns the hash of the markBytes before end, or of fewer at the file's start. It is 0 if they are not there.
func (s *source) hash(end int64) (uint64, error) {
	var buffer [markBytes]byte
	size := min(end, markBytes)
	data, err := s.read(buffer[:size], end-size)
	if err != nil || int64(len(data)) < size {
		return 0, err
	}
	return xxhash.Sum64(data) | 1, nil
}

func (s *source) holds(m mark) (bool, error) {
	if head, err := s.hash(min(m.Length, markBytes)); head != m.Head {
		return false, err
	}
	if s.gzipped() { // as a rule the lengths are equal, and one pass then serves every question
		if whole, err := s.whole(); err != nil || whole.Length <= m.Length {
			return whole == m, err
		}
	}
	tail, err := s.hash(m.Length)
	return tail == m.Tail, err
}

// whole returns the mark of all that the file had when it was found.
func (s *source) whole() (m mark, err error) {
	if s.knownAs != nil {
		return *s.knownAs, nil
	}
	m.Length = s.stamp.Size
	if s.gzipped() {
		if _, err := s.read(nil, math.MaxInt64); err != nil {
			return m, err
		}
		m.Length = s.gunzip.end
	}
	if m.Tail, err = s.hash(m.Length); err == nil {
		m.Head, err = s.hash(min(m.Length, markBytes))
	}
	if err == nil && (m.Head == 0 || m.Tail == 0) {
		err = errChanged
	}
	if err == nil {
		s.knownAs = &m
	}
	return m, err
}

// firstText returns the offset of the first byte below end that is not 0, or end. A writer that does not append
// goes on at its old offset after a truncation, and so leaves a hole in front of its lines.
// Fewer than holeBytesMin zeros are text, as at the start of a log in UTF-16.
func (s *source) firstText(end int64) (offset int64, err error) {
	for buffer := make([]byte, 32<<10); offset < end; {
		data, err := s.read(buffer[:min(int64(len(buffer)), end-offset)], offset)
		if err != nil {
			return 0, err
		} else if len(data) == 0 {
			return 0, errChanged
		}
		text := bytes.TrimLeft(data, "\x00")
		offset += int64(len(data) - len(text))
		if len(text) > 0 {
			break
		}
	}
	if offset < holeBytesMin {
		return 0, nil
	}
	return offset, nil
}

// A gunzip reads forwards. It keeps the latest bytes, since each piece begins a little before the last read ended.
type gunzip struct {
	reader io.Reader
	// recent are the bytes before end.
	recent []byte
	end    int64
	over   bool
}

func (s *source) readGzipped(buffer []byte, offset int64) ([]byte, error) {
	const step = format.ChunkBytesMax
	g := s.gunzip
	if g == nil || offset < g.end-int64(len(g.recent)) {
		g = &gunzip{recent: make([]byte, 0, 8*step)}
		s.gunzip = g
	}
	for !g.over && g.end-int64(len(buffer)) < offset {
		if len(g.recent) > 7*step {
			g.recent = append(g.recent[:0], g.recent[len(g.recent)-2*step:]...)
		}
		size, err := g.fill(s, g.recent[len(g.recent):][:step])
		g.recent, g.end = g.recent[:len(g.recent)+size], g.end+int64(size)
		if errors.As(err, new(*fs.PathError)) { // the disk's fault, and not the file's
			s.gunzip = nil
			return nil, err
		}
		g.over = err != nil
		s.damaged = s.damaged || g.over && !errors.Is(err, io.EOF)
	}
	return buffer[:copy(buffer, g.recent[len(g.recent)-int(max(g.end-offset, 0)):])], nil
}

func (g *gunzip) fill(s *source, buffer []byte) (int, error) {
	if g.reader == nil {
		reader, err := gzip.NewReader(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.stamp.Size), 32<<10))
		if err != nil {
			return 0, err
		}
		g.reader = reader
	}
	return g.reader.Read(buffer)
}
