// Noticing that one sender's file is about to replace another's, as when two share a key and a name.
//
// The state cannot remember every path, so a file has its sender in an extended attribute. Those of the
// first sender have none, and a folder with only one sender pays nothing.

package files

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

const senderAttribute = "user.slimrelay.sender"

// senderOf names a transfer's sender. The counter tells apart machines that were cloned with one host name.
func (s *State) senderOf(t *transfer) string {
	sender := fmt.Sprintf("%x", xxhash.Sum64String(fmt.Sprint(t.Counter, " ", t.Source)))
	s.FirstSender = cmp.Or(s.FirstSender, sender)
	s.SeveralSenders = s.SeveralSenders || sender != s.FirstSender
	return sender
}

// label must come before the file gets a mode that may forbid it.
func (r *Receiver) label(folder tree.Folder, name string, file readyFile) error {
	if file.Type != format.File || file.Sender == "" || file.Sender == r.state.FirstSender {
		return nil
	}
	err := tree.With(folder, name, os.O_RDONLY, func(opened tree.File) error { return tree.SetAttribute(opened, senderAttribute, []byte(file.Sender)) })
	if !store.IsFatal(err) {
		return nil // a file system with no attributes shows when the label is read
	}
	return err
}

// tellOfClash comes before a file gets its name. A plain send replaces another's file, as it always has. What a stream
// has written is set aside, and so is what a watcher's file meets, since their originals may be gone.
func (r *Receiver) tellOfClash(file readyFile, parent tree.Folder) error {
	name, base := file.Version.Path, path.Base(file.Version.Path)
	isStream := r.IsStream != nil && r.IsStream(name)
	if !r.state.SeveralSenders && !isStream || file.Sender == "" {
		return nil
	}
	old, absent := parent.Stat(base)
	if absent != nil || !old.IsFile() {
		return nil
	}
	var sender []byte
	unknown := tree.With(parent, base, os.O_RDONLY|syscall.O_NONBLOCK, func(opened tree.File) (err error) {
		sender, err = tree.Attribute(opened, senderAttribute)
		return err
	})
	if !isStream && unknown == nil && cmp.Or(string(sender), r.state.FirstSender) == file.Sender {
		return nil
	}
	if file.Type == format.File && uint64(old.Size) == file.Version.Size {
		oldSum, oldErr := sumOf(parent, base)
		if sum, err := sumOf(r.store.Parts, file.Part.name()); err == nil && oldErr == nil && sum == oldSum {
			return nil
		}
	}
	switch {
	case isStream || file.IsRound && unknown == nil:
		keptAs, err := r.moveAside(parent, base)
		if err != nil {
			return fmt.Errorf("another sender's file has its name, and cannot be set aside: %w", err)
		}
		tell := r.store.Clash
		if file.IsRound {
			tell = r.store.Problem
		}
		tell("%q replaces a different file of another sender, which is kept as %s", name, keptAs)
	case unknown != nil:
		r.store.Clash("%q replaces a different file, which may be another sender's: %v", name, unknown)
	default:
		r.store.Clash("%q replaces a different file of another sender, or of one that has lost its state", name)
	}
	return nil
}

func sumOf(folder tree.Folder, name string) (uint64, error) {
	digest := xxhash.New()
	err := tree.With(folder, name, os.O_RDONLY|syscall.O_NONBLOCK, func(opened tree.File) error {
		_, err := io.Copy(digest, tree.Reader(opened))
		return err
	})
	return digest.Sum64(), err
}
