// The spool, where pieces wait for their turn.
//
// Through two hubs about half of all pieces come early, and a file for each would be slow. So a
// run has sparse files of 256 slots, and a piece's number gives its file and slot:
//
//	slot = length (4 bytes) | CRC-32 (4 bytes) | the piece | a hole, up to 64 KiB
//
// The pieces of a log may overlap, so its files hold the bytes themselves, each at the place that its number gives.

package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

const (
	slotsPerFile    = 256
	slotBytes       = format.ChunkBytesMax
	slotHeaderBytes = 8
	fileBytes       = slotsPerFile * slotBytes
)

type spool struct {
	store *store.Store
	*Buffers
}

func (r *run) numbersPerFile() uint64 {
	if r.Log != nil {
		return fileBytes
	}
	return slotsPerFile
}

// spooledBytes counts a piece in a slot as a full one.
func (r *run) spooledBytes() uint64 {
	end := r.CameOrLost.End()
	if r.Log != nil && r.End != 0 {
		end = r.Log.EndsAt
	}
	return (r.CameOrLost.Count(r.Next, end) - r.Lost.Count(r.Next, end)) * (fileBytes / r.numbersPerFile())
}

func spoolName(r *run, number uint64) string {
	return fmt.Sprintf("%x-%d", r.ID, number/r.numbersPerFile())
}

func slotOffset(number uint64) int64 { return int64(number%slotsPerFile) * slotBytes }

func (s *spool) save(r *run, number uint64, plaintext []byte) error {
	slot := binary.BigEndian.AppendUint32(s.slot[:0], uint32(len(plaintext)))
	slot = binary.BigEndian.AppendUint32(slot, crc32.ChecksumIEEE(plaintext))
	return tree.With(s.store.Spool, spoolName(r, number), os.O_WRONLY|os.O_CREATE, func(file tree.File) error {
		_, err := file.WriteAt(append(slot, plaintext...), slotOffset(number))
		return err
	})
}

// load returns a piece whose data is valid until the next call.
func (s *spool) load(r *run, number uint64) (piece format.Piece, err error) {
	err = tree.With(s.store.Spool, spoolName(r, number), os.O_RDONLY, func(file tree.File) error {
		read, err := file.ReadAt(s.slot[:], slotOffset(number))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		end := slotHeaderBytes + int(binary.BigEndian.Uint32(s.slot[:]))
		if end == slotHeaderBytes || end > read || crc32.ChecksumIEEE(s.slot[slotHeaderBytes:end]) != binary.BigEndian.Uint32(s.slot[4:]) {
			return errors.New("it fails its checksum")
		}
		piece, err = format.ParsePiece(s.slot[slotHeaderBytes:end], &s.unpacked)
		return err
	})
	return piece, s.describe(r, number, err)
}

func (s *spool) describe(r *run, number uint64, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading number %d from %s: %w. To go on without the spool, move %s away",
		number, s.store.Spool.Path(spoolName(r, number)), err, s.store.Path())
}

// saveBytes keeps bytes of a log, the first of which has this number.
func (s *spool) saveBytes(r *run, number uint64, data []byte) (err error) {
	for len(data) > 0 && err == nil {
		part := data[:min(uint64(len(data)), fileBytes-number%fileBytes)]
		err = tree.With(s.store.Spool, spoolName(r, number), os.O_WRONLY|os.O_CREATE, func(file tree.File) error {
			_, err := file.WriteAt(part, int64(number%fileBytes))
			return err
		})
		number, data = number+uint64(len(part)), data[len(part):]
	}
	return err
}

// loadBytes returns some of the bytes of a log from number from up to, and without, to. They are valid until the next call.
func (s *spool) loadBytes(r *run, from, to uint64) ([]byte, error) {
	data := s.slot[:min(to-from, slotBytes, fileBytes-from%fileBytes)]
	err := tree.With(s.store.Spool, spoolName(r, from), os.O_RDONLY, func(file tree.File) error {
		_, err := file.ReadAt(data, int64(from%fileBytes))
		return err
	})
	return data, s.describe(r, from, err)
}

// sweep removes the files in which nothing waits.
func (s *spool) sweep(state *State) error {
	needed := map[string]bool{}
	for _, r := range state.all() {
		for _, came := range r.CameOrLost {
			for number := max(came.From, r.Next); number < came.To; number = r.Lost.FirstMissing(number - number%r.numbersPerFile() + r.numbersPerFile()) {
				needed[spoolName(r, number)] = true
			}
		}
	}
	return store.Sweep(s.store.Spool, func(name string) bool { return needed[name] })
}
