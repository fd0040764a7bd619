// What follows a commit: ready files get their names, and a transfer that is whole is finished.
// Each step may be done twice, as it is after a crash.

package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/store"
	"slimhub/internal/vfs/tree"
)

// rememberedMax bounds the transfers that are over, and are remembered so that their repeats are known.
const rememberedMax = 1024

// AfterCommit must be called only when the state is durable. It may change the state again.
func (r *Receiver) AfterCommit() error {
	defer r.walker.closeLast()
	inUse := r.state.partsInUse()
	if err := store.Sweep(r.store.Parts, func(name string) bool { return inUse[name] }); err != nil {
		return err
	}
	for i, file := range r.state.Ready {
		if err := r.place(file, r.state.Ready[i+1:]); err != nil {
			return fmt.Errorf("putting %q in its place: %w", file.Version.Path, err)
		}
	}
	r.state.Ready = r.state.Ready[:0]
	for _, id := range r.state.earliestFirst() {
		if t := r.state.Transfers[id]; t != nil && !t.Done && t.Pieces > 0 && t.Seen.FirstMissing(0) >= t.Pieces {
			if err := r.finish(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Receiver) place(file readyFile, later []readyFile) error {
	parts, name := r.store.Parts, file.Version.Path
	if _, err := parts.Stat(file.Part.name()); errors.Is(err, fs.ErrNotExist) {
		return nil // it was placed before a crash
	}
	if file.Outdated {
		exists, same := r.walker.stat(file.Version)
		if exists {
			if err := r.dropDraft(file); err != nil {
				return err
			}
		}
		if same {
			return nil
		} else if exists {
			return r.setOutdatedAside(file)
		}
	}
	err := r.giveName(file)
	if old, blocked := errors.AsType[obstacle](err); blocked {
		// After a power cut, the obstacle may be a later file that has kept its name while this one lost its own.
		if file.Outdated || slices.ContainsFunc(later, func(l readyFile) bool { return l.Version.Path == old.path }) {
			return r.setOutdatedAside(file)
		}
		if err = r.setAside(old); err == nil {
			err = r.giveName(file)
		}
	}
	if err == nil {
		r.meter.Files.Add(1)
	}
	if err == nil || store.IsFatal(err) {
		return err
	}
	r.store.Problem("%q was refused: %v. It is kept as %s", name, err, r.store.Aside.Path(asideName(file)))
	return r.store.Parts.Rename(file.Part.name(), r.store.Aside, asideName(file))
}

func (r *Receiver) giveName(file readyFile) error {
	name, folderMode := file.Version.Path, uint32(privateFolderMode)
	if file.Filerelay {
		folderMode = filerelayFolderMode
	}
	parent, err := r.walker.openParent(name, folderMode)
	if err == nil {
		err = r.tellOfClash(file, parent)
	}
	if err != nil {
		return err
	}
	err = r.store.Parts.Rename(file.Part.name(), parent, path.Base(name))
	if errors.Is(err, syscall.EXDEV) {
		err = r.copyAcross(file, parent)
	}
	if errors.Is(err, syscall.EISDIR) {
		return obstacle{name}
	}
	return err
}

// moveAside returns where it has put what had that name in parent. The inode gives a name that nothing else in aside has.
func (r *Receiver) moveAside(parent tree.Folder, name string) (keptAs string, err error) {
	info, err := parent.Stat(name)
	if err == nil {
		err = makeWritable(parent, name, info) // or a folder cannot be moved
	}
	if err != nil {
		return "", err
	}
	keptAs = fmt.Sprint("old-", info.Inode)
	return r.store.Aside.Path(keptAs), parent.Rename(name, r.store.Aside, keptAs)
}

// setAside makes way.
func (r *Receiver) setAside(old obstacle) error {
	parent, err := r.walker.openParent(old.path, privateFolderMode)
	if err != nil {
		return err
	}
	keptAs, err := r.moveAside(parent, path.Base(old.path))
	if err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", old, err)
	}
	r.walker.closeLast() // it may be the folder that has just moved
	r.store.Log.Warn("a path has changed its type, and what was there is set aside", "path", old.path, "kept_as", keptAs)
	return nil
}

func asideName(file readyFile) string { return "file-" + file.Part.name() }

func (r *Receiver) setOutdatedAside(file readyFile) error {
	text := fmt.Sprintf("%q came from an earlier transfer than one already seen, and replaced nothing. It is kept as %s",
		file.Version.Path, r.store.Aside.Path(asideName(file)))
	if file.Behind {
		r.store.Problem("%s. If it was sent later, the sender's clock has gone back and it has no state: set the clock, or send under another --name", text)
	} else {
		r.store.Log.Warn(text)
	}
	return r.store.Parts.Rename(file.Part.name(), r.store.Aside, asideName(file))
}

func (r *Receiver) reportUnlessFatal(name string, err error) error {
	if err == nil || store.IsFatal(err) {
		return err
	}
	r.store.Problem("%q was refused: %v", name, err)
	return nil
}

// finish comes after the last file, because each new file changes its folder's time.
func (r *Receiver) finish(t *transfer) error {
	outdated, replaced := r.state.later(t)
	if t.IsRound {
		outdated = r.state.watcherOf(t.Source, t.Counter).Over.End() > uint64(t.StartedNs)
	}
	err := r.eachListed(t, func(e *format.Entry) error {
		if e.Type == format.Unsent {
			r.store.Problem("%q never came: the sender could not read it", e.Path)
		}
		if e.Type != format.Folder {
			return nil
		}
		return r.reportUnlessFatal(e.Path, r.placeFolder(e, outdated, replaced))
	})
	if err != nil {
		return err
	}
	t.Done, t.List, r.store.Changed = true, nil, true
	t.Partials = nil // the sender gave these up
	r.Finished++
	if t.IsRound {
		r.state.endRound(t)
		return nil
	}
	for _, earlier := range r.state.Transfers {
		if !earlier.Done && earlier.competesWith(t) && earlier.StartedNs < t.StartedNs {
			earlier.Replaced = true
			r.dropPartials(earlier.Partials, true)
		}
	}
	r.forgetOldest()
	return nil
}

// placeFolder is told whether a later transfer of the same source has begun, and whether one is done.
func (r *Receiver) placeFolder(e *format.Entry, outdated, replaced bool) error {
	if replaced {
		if exists, _ := r.walker.stat(versionOf(e)); exists {
			return nil
		}
	}
	_, err := r.walker.open(e.Path, privateFolderMode)
	if old, blocked := errors.AsType[obstacle](err); blocked {
		if outdated {
			return nil
		}
		if err = r.setAside(old); err == nil {
			_, err = r.walker.open(e.Path, privateFolderMode)
		}
	}
	if err != nil {
		return err
	}
	parent, err := r.walker.openParent(e.Path, privateFolderMode)
	if err != nil {
		return err
	}
	if err := setModeAndTime(parent, path.Base(e.Path), e.Mode, true, e.ModifiedNs); err != nil {
		return err
	}
	r.checkTime(parent, path.Base(e.Path), e)
	return nil
}

// eachListed visits, in order, what there is of a transfer's list.
func (r *Receiver) eachListed(t *transfer, visit func(*format.Entry) error) error {
	for _, number := range slices.Sorted(maps.Keys(t.List)) {
		data, err := tree.ReadFile(r.store.Parts, t.List[number].name())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		entries, parseErr := format.ParseEntries(data)
		if err := cmp.Or(err, parseErr); err != nil {
			r.store.Problem("the list of files from %q was damaged here, so send them again: %v", t.Source, err)
		}
		for i := range entries {
			if err := visit(&entries[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropPartials gives up the incomplete files that have come some other way.
func (r *Receiver) dropPartials(partials map[version]*partial, anyVersionWillDo bool) {
	for v := range partials {
		if exists, same := r.walker.stat(v); same || exists && anyVersionWillDo {
			delete(partials, v)
		}
	}
}

// forgetIncomplete makes room for one more transfer. Hubs that evict could otherwise leave any number incomplete.
func (r *Receiver) forgetIncomplete() {
	incomplete := slices.DeleteFunc(r.state.earliestFirst(), func(id format.RunID) bool { return r.state.Transfers[id].Done })
	if len(incomplete) >= 2*rememberedMax {
		t := r.state.Transfers[incomplete[0]]
		r.store.Problem("the transfer of %s from %q is incomplete, and is given up, since %d others are too", timeOf(t.StartedNs), t.Source, len(incomplete)-1)
		delete(r.state.Transfers, incomplete[0])
	}
}

func (r *Receiver) forgetOldest() {
	over := slices.DeleteFunc(r.state.earliestFirst(), func(id format.RunID) bool {
		t := r.state.Transfers[id]
		return !t.Done && !t.Reported || len(t.Partials)+len(t.List) > 0
	})
	for _, id := range over[:max(len(over)-rememberedMax, 0)] {
		delete(r.state.Transfers, id)
	}
}
