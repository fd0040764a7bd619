// Package journal is what a sender remembers: keys and values, changed in batches that a crash keeps whole or not at all.
//
//	file  = version | batch ...
//	batch = length (4) | CRC-32 of the length (4) | CRC-32 of the changes (4) | change ...
//	change = key | value, each after its length as a uvarint; an empty value removes the key
//
// The first batch has every key. Each start writes the file anew, so only the last batch can be torn, and
// nothing that a killed process left unsynced is relied on.
//
// The package imports only vfs. One goroutine uses a Journal.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"strings"

	"slimhub/internal/vfs"
)

const (
	version     = "slimrelay journal 1\n"
	fileName    = "journal"
	newName     = "journal.new"
	damagedName = "journal.damaged"
	headerBytes = 12
	// slackBytes is how far the file may outgrow twice its first batch before it is written anew.
	slackBytes = 1 << 20
)

// ErrInUse means that another process has the folder.
var ErrInUse = errors.New("another slimrelay is using it")

// A Journal holds the lock on its folder.
type Journal struct {
	disk   vfs.Disk
	lock   io.Closer
	file   vfs.File
	values map[string]string
	// changes have been made to values since the last commit.
	changes []byte
	// sizeBytes is the length of the file, which is written anew when that passes sizeBytesMax.
	sizeBytes, sizeBytesMax int64
}

// Open creates the folder if need be. A damaged journal is reported and put aside, and the sender starts afresh.
func Open(disk vfs.Disk, log *slog.Logger) (*Journal, error) {
	lock, err := disk.Lock(vfs.Create)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the state in %s: %w; give each its own --state", disk.Path(""), ErrInUse)
	} else if err != nil {
		return nil, fmt.Errorf("opening the state, whose folder --state names: %w", err)
	}
	j := &Journal{disk: disk, lock: lock, values: map[string]string{}}
	if err = j.load(log); err == nil {
		err = j.rewrite()
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Journal) load(log *slog.Logger) error {
	var contents []byte
	err := vfs.With(j.disk, fileName, vfs.ReadOnly, func(file vfs.File) error {
		size, err := file.Size()
		if err == nil && size > 0 {
			contents = make([]byte, size)
			_, err = file.ReadAt(contents, 0)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	batches, known := bytes.CutPrefix(contents, []byte(version))
	if !known && bytes.HasPrefix(contents, []byte(strings.TrimSuffix(version, "1\n"))) {
		return fmt.Errorf("a newer slimrelay wrote %s", j.disk.Path(fileName))
	}
	if known && j.replay(batches) {
		return nil
	}
	log.Error("the state is damaged, so this sender starts afresh, and may repeat what it has sent", "kept_as", j.disk.Path(damagedName))
	clear(j.values)
	return j.disk.Rename(fileName, damagedName)
}

// replay reports whether nothing is wrong but a torn last batch.
func (j *Journal) replay(batches []byte) bool {
	rest := batches
	for changes, sound := firstBatch(rest); sound; changes, sound = firstBatch(rest) {
		rest = rest[headerBytes+len(changes):]
		for len(changes) > 0 {
			j.apply(cutText(&changes), cutText(&changes))
		}
	}
	for i := range rest {
		if _, sound := firstBatch(rest[i:]); sound {
			return false
		}
	}
	return len(rest) < len(batches)
}

func firstBatch(batches []byte) (changes []byte, sound bool) {
	if len(batches) < headerBytes || crc32.ChecksumIEEE(batches[:4]) != binary.BigEndian.Uint32(batches[4:]) {
		return nil, false
	}
	changes = batches[headerBytes:min(len(batches), headerBytes+int(binary.BigEndian.Uint32(batches)))]
	return changes, crc32.ChecksumIEEE(changes) == binary.BigEndian.Uint32(batches[8:])
}

func appendBatch(to, changes []byte) []byte {
	to = binary.BigEndian.AppendUint32(to, uint32(len(changes)))
	to = binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(to[len(to)-4:]))
	return append(binary.BigEndian.AppendUint32(to, crc32.ChecksumIEEE(changes)), changes...)
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func cutText(from *[]byte) string {
	length, size := binary.Uvarint(*from)
	text := (*from)[size:][:length]
	*from = (*from)[size+len(text):]
	return string(text)
}

func (j *Journal) apply(key, value string) {
	if value == "" {
		delete(j.values, key)
	} else {
		j.values[key] = value
	}
}

// Get returns the value of a key, or "".
func (j *Journal) Get(key string) string { return j.values[key] }

// Under yields the keys that begin with prefix, without it, and their values. The caller may call Set meanwhile.
func (j *Journal) Under(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, value := range j.values {
			if rest, found := strings.CutPrefix(key, prefix); found && !yield(rest, value) {
				return
			}
		}
	}
}

// Set changes a key, or removes it if value is empty. That is durable after Commit.
func (j *Journal) Set(key, value string) {
	if j.values[key] != value {
		j.apply(key, value)
		j.changes = appendText(appendText(j.changes, key), value)
	}
}

// Commit makes the changes durable. After an error the journal may only be closed.
func (j *Journal) Commit() error {
	if len(j.changes) == 0 {
		return nil
	}
	batch := appendBatch(nil, j.changes)
	j.changes = nil
	if j.sizeBytes+int64(len(batch)) > j.sizeBytesMax {
		return j.rewrite()
	}
	j.sizeBytes += int64(len(batch))
	return vfs.WriteSync(j.file, batch, j.sizeBytes-int64(len(batch)))
}

func (j *Journal) rewrite() error {
	var all []byte
	for key, value := range j.values {
		all = appendText(appendText(all, key), value)
	}
	contents := appendBatch([]byte(version), all)
	if err := vfs.RemoveIfPresent(j.disk, newName); err != nil {
		return err
	}
	file, err := j.disk.Open(newName, vfs.Create)
	if err != nil {
		return err
	}
	j.closeFile()
	j.file, j.sizeBytes, j.sizeBytesMax = file, int64(len(contents)), 2*int64(len(contents))+slackBytes
	if err := vfs.WriteSync(file, contents, 0); err != nil {
		return err
	}
	if err := j.disk.Rename(newName, fileName); err != nil {
		return err
	}
	return j.disk.SyncDir()
}

func (j *Journal) closeFile() {
	if j.file != nil {
		_ = j.file.Close() // all that counts was synced
	}
}

// Close gives up the lock, and whatever was not committed.
func (j *Journal) Close() error {
	j.closeFile()
	return j.lock.Close()
}
