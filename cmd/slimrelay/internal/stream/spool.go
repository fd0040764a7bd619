// The spool, where pieces wait for their turn.
//
// Through two hubs about half of all pieces come early, and a file for each would be slow. So a
// run has sparse files of 256 slots, and a piece's number gives its file and slot:
//
//	slot = length (4 bytes) | CRC-32 (4 bytes) | the piece | a hole, up to 64 KiB

package stream

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"strings"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
)

const (
	slotsPerFile    = 256
	slotBytes       = format.ChunkBytesMax
	slotHeaderBytes = 8
)

type spool struct {
	store *store.Store
	slot  [slotBytes]byte
}

func spoolPath(r *run, number uint64) string {
	return fmt.Sprintf("%s/%x-%d", store.Spool, r.ID, number/slotsPerFile)
}

func slotOffset(number uint64) int64 { return int64(number%slotsPerFile) * slotBytes }

func (s *spool) save(r *run, number uint64, plaintext []byte) error {
	file, err := s.store.OpenFile(spoolPath(r, number), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	slot := binary.BigEndian.AppendUint32(s.slot[:0], uint32(len(plaintext)))
	slot = binary.BigEndian.AppendUint32(slot, crc32.ChecksumIEEE(plaintext))
	_, err = file.WriteAt(append(slot, plaintext...), slotOffset(number))
	s.store.Wrote(file, len(plaintext))
	return errors.Join(err, file.Close())
}

// load returns a piece whose data is valid until the next call.
func (s *spool) load(r *run, number uint64) (format.Piece, error) {
	file, err := s.store.Open(spoolPath(r, number))
	if err != nil {
		return format.Piece{}, s.describe(r, number, err)
	}
	defer func() { _ = file.Close() }() // only read from
	read, err := file.ReadAt(s.slot[:], slotOffset(number))
	if err != nil && !errors.Is(err, io.EOF) {
		return format.Piece{}, err
	}
	end := slotHeaderBytes + int(binary.BigEndian.Uint32(s.slot[:]))
	if end == slotHeaderBytes || end > read || crc32.ChecksumIEEE(s.slot[slotHeaderBytes:end]) != binary.BigEndian.Uint32(s.slot[4:]) {
		return format.Piece{}, s.describe(r, number, errors.New("it fails its checksum"))
	}
	return format.ParsePiece(s.slot[slotHeaderBytes:end])
}

func (s *spool) describe(r *run, number uint64, cause error) error {
	return fmt.Errorf("reading piece %d from %s: %w. To go on without the spool, move %s away",
		number, s.store.Path(spoolPath(r, number)), cause, s.store.Path(""))
}

// advance moves r.Next, and lets go of the files that it leaves behind. A sample spans two at most.
func (s *spool) advance(r *run, next uint64, runEnds bool) {
	for _, number := range []uint64{r.Next, next - 1} {
		if runEnds || number/slotsPerFile < next/slotsPerFile {
			s.store.RemoveLater(spoolPath(r, number))
		}
	}
	r.Next, s.store.Changed = next, true
}

// removeUnneeded removes the files in which nothing waits.
func (s *spool) removeUnneeded(state *State) error {
	byID := map[string]*run{}
	for _, runs := range state.Runs {
		for _, r := range runs {
			byID[hex.EncodeToString(r.ID[:])] = r
		}
	}
	return s.store.RemoveUnneeded(store.Spool, func(name string) bool {
		id, digits, _ := strings.Cut(name, "-")
		file, err := strconv.ParseUint(digits, 10, 64)
		r := byID[id]
		return err == nil && r != nil && !r.written() && file >= r.Next/slotsPerFile
	})
}
