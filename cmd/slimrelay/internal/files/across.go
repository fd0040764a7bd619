// Placing a file in a folder of the copy that is another file system, where no rename reaches.

package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// copyAcross makes a draft beside the file's place, syncs it, and renames that. The part stays until
// the next commit, which syncs the rename, so after a crash all of this is done again.
func (r *Receiver) copyAcross(file readyFile, parent tree.Folder) (err error) {
	draft := file.draftName()
	if err := parent.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) { // a crash may have left one
		return err
	}
	defer func() {
		if err != nil {
			_ = parent.Remove(draft) // the first error is the one to tell
		}
	}()
	if err := r.copyPart(file, parent, draft); err != nil {
		return err
	}
	if err := r.label(parent, draft, file); err != nil {
		return err
	}
	if err := file.stamp(parent, draft); err != nil {
		return err
	}
	if err := parent.SyncAll(); err != nil {
		return err
	}
	r.store.Changed = true
	return parent.Rename(draft, parent, path.Base(file.Version.Path))
}

func (f readyFile) draftName() string { return store.Name + "-" + f.Part.name() }

// dropDraft is for a file that finds its place taken. Before a crash it may have left a draft, or have got there
// itself by a rename that is not synced yet.
func (r *Receiver) dropDraft(file readyFile) error {
	parent, err := r.walker.openParent(file.Version.Path, onlyIfThere)
	if err != nil {
		return err
	}
	if info, err := parent.Stat("."); err != nil || info.Device == r.store.Device {
		return err
	}
	r.store.Changed = true                                          // so that a commit syncs that file system
	if err := parent.Remove(file.draftName()); store.IsFatal(err) { // as a rule there is none
		return err
	}
	return nil
}

func (r *Receiver) copyPart(file readyFile, parent tree.Folder, draft string) error {
	parts, name := r.store.Parts, file.Part.name()
	if file.Type == format.Link {
		target, err := parts.ReadLink(name)
		if err != nil {
			return err
		}
		return parent.Symlink(target, draft)
	}
	_ = parts.SetMode(name, uint32(file.Mode)|0o400) // if it cannot be read, the copy will say so
	return tree.With(parts, name, os.O_RDONLY, func(from tree.File) error {
		to, err := parent.Open(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, uint32(file.Mode)|0o600)
		if err != nil {
			return err
		}
		if len(file.Holes) > 0 {
			err = to.Truncate(int64(file.Version.Size))
		}
		for _, data := range file.Holes.Gaps(file.Version.Size) {
			if err == nil {
				_, err = io.Copy(io.NewOffsetWriter(to, int64(data.From)), io.NewSectionReader(from, int64(data.From), int64(data.To-data.From)))
			}
		}
		return errors.Join(err, to.Close())
	})
}
