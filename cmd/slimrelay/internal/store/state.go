// The state file: a version, the problems and the caller's state in Go's gob encoding, and a checksum.

package store

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	"slimhub/internal/vfs/tree"
)

const (
	// A released receiver refuses version, since it would mistake an epoch of a log for a run of numbered pieces.
	version, releasedVersion = "slimrelay state 2\n", "slimrelay state 1\n"
	// problemsMax bounds the problems that are kept in words. All are logged as they happen.
	problemsMax = 100
)

// problems are saved with the state, so that a crash does not keep one from being told.
type problems struct {
	Texts []string
	Count int
	// Clashes are counted apart, since they do not change the exit status.
	Clashes int
}

// Clash logs and counts that what one sender sent has replaced or joined another's. That may well be meant.
func (s *Store) Clash(format string, args ...any) {
	s.Log.Warn(fmt.Sprintf(format, args...))
	s.problems.Clashes++
	s.Changed = true
}

func (p *problems) describeClashes() string {
	return fmt.Sprintf("%d times one sender's file or stream has replaced or joined another's: the log names them, and --creds keeps nodes apart", p.Clashes)
}

// Problem logs something that the user must know, and keeps it for the report at the receiver's end.
func (s *Store) Problem(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.Log.Error(text)
	if len(s.problems.Texts) < problemsMax {
		s.problems.Texts = append(s.problems.Texts, text)
	}
	s.problems.Count++
	s.Changed = true
}

// TellProblems passes on the problems that have not been told yet, and forgets them.
func (s *Store) TellProblems(tell func(format string, args ...any)) {
	if s.problems.Clashes > 0 {
		s.Log.Warn(s.problems.describeClashes())
		s.problems.Clashes = 0
	}
	s.ShowProblems(tell)
	s.problems = problems{}
}

// ShowProblems is TellProblems that forgets nothing.
func (s *Store) ShowProblems(tell func(format string, args ...any)) {
	for _, text := range s.problems.Texts {
		tell("%s", text)
	}
	if more := s.problems.Count - len(s.problems.Texts); more > 0 {
		tell("%d more problems are in the log", more)
	}
	if s.problems.Clashes > 0 {
		tell("%s", s.problems.describeClashes())
	}
}

func (s *Store) encode() ([]byte, error) {
	buffer := bytes.NewBufferString(version)
	encoder := gob.NewEncoder(buffer)
	err := errors.Join(encoder.Encode(&s.problems), encoder.Encode(s.state))
	return binary.BigEndian.AppendUint32(buffer.Bytes(), crc32.ChecksumIEEE(buffer.Bytes())), err
}

// load reads what was last committed. With nothing committed, it changes neither argument.
func (s *Store) load(state any, untold *problems) error {
	encoded, err := tree.ReadFile(s.self, stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		encoded, err = s.Top.Attribute(attribute)
	}
	if err != nil || encoded == nil {
		return err
	}
	end := len(encoded) - crc32.Size
	if end < len(version) || !slices.Contains([]string{version, releasedVersion}, string(encoded[:len(version)])) ||
		crc32.ChecksumIEEE(encoded[:end]) != binary.BigEndian.Uint32(encoded[end:]) {
		return errors.New("it is damaged, or a newer slimrelay wrote it. To start afresh, move that folder away and send again what was incomplete")
	}
	decoder := gob.NewDecoder(bytes.NewReader(encoded[len(version):end]))
	return errors.Join(decoder.Decode(untold), decoder.Decode(state))
}
