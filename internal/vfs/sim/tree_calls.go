// The calls of tree.Folder and tree.File on a simulated tree, with the errors that Linux gives.

package sim

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"slimhub/internal/vfs/tree"
)

// touchedNs is the time of whatever has just been changed.
const touchedNs = 1

type folder struct {
	tree *Tree
	*node
	path string
}

func (d *folder) Path(name string) string { return path.Join("sim", d.path, name) }
func (d *folder) Close() error            { return nil }
func (d *folder) List() ([]string, error) { return slices.Sorted(maps.Keys(d.seen.children)), nil }

func (d *folder) failure(name string, errno syscall.Errno) error {
	return &fs.PathError{Op: "use", Path: d.Path(name), Err: errno}
}

func (d *folder) find(name string) (*node, error) {
	if name == "." {
		return d.node, nil
	} else if n := d.seen.children[name]; n != nil {
		return n, nil
	}
	return nil, d.failure(name, syscall.ENOENT)
}

func (n *node) info() tree.Info {
	info := tree.Info{Mode: n.seen.mode, Device: n.device, Inode: n.number, Size: int64(len(n.target)), ModifiedNs: n.seen.modifiedNs}
	if n.contents != nil {
		info.Size = int64(len(n.contents.cache))
	}
	return info
}

func (d *folder) Stat(name string) (tree.Info, error) {
	n, err := d.find(name)
	if err != nil {
		return tree.Info{}, err
	}
	return n.info(), nil
}

func (d *folder) Enter(name string) (tree.Folder, error) {
	n, err := d.find(name)
	if err != nil {
		return nil, err
	} else if !n.info().IsFolder() {
		return nil, d.failure(name, syscall.ENOTDIR)
	}
	return &folder{d.tree, n, path.Join(d.path, name)}, nil
}

// naming is the change that gives a name to n, or takes the name away if n is nil.
func (d *folder) naming(name string, n *node) change {
	return change{reads: []place{{d.node, ""}}, writes: []place{{d.node, name}}, apply: func(version view) {
		m := version(d.node)
		m.children[name], m.modifiedNs = n, touchedNs
		if n == nil {
			delete(m.children, name)
		}
	}}
}

func (d *folder) checkWritable(name string) error {
	if strings.Contains(name, "\x00") {
		return d.failure(name, syscall.EINVAL)
	} else if d.seen.mode&0o200 == 0 {
		return d.failure(name, syscall.EACCES)
	}
	return nil
}

func (d *folder) create(name string, mode uint32, target string) (*node, error) {
	if d.seen.children[name] != nil {
		return nil, d.failure(name, syscall.EEXIST)
	} else if err := d.checkWritable(name); err != nil {
		return nil, err
	}
	n := d.tree.newNode(mode, d.device)
	n.target = target
	c := d.naming(name, n)
	c.writes = append(c.writes, place{n, ""})
	return n, d.tree.change("create", path.Join(d.path, name), c)
}

func (d *folder) Mkdir(name string, mode uint32) error {
	_, err := d.create(name, syscall.S_IFDIR|mode, "")
	return err
}

func (d *folder) Symlink(target, name string) error {
	_, err := d.create(name, syscall.S_IFLNK|0o777, target)
	return err
}

func (d *folder) ReadLink(name string) (string, error) {
	n, err := d.find(name)
	if err != nil {
		return "", err
	} else if n.seen.mode&syscall.S_IFMT != syscall.S_IFLNK {
		return "", d.failure(name, syscall.EINVAL)
	}
	return n.target, nil
}

func (d *folder) Open(name string, flags int, mode uint32) (tree.File, error) {
	n, err := d.find(name)
	permission := uint32(0o400)
	if flags&os.O_WRONLY != 0 {
		permission = 0o200
	}
	switch {
	case flags&os.O_EXCL != 0 || err != nil && flags&os.O_CREATE != 0:
		n, err = d.create(name, syscall.S_IFREG|mode, "")
	case err != nil:
	case n.info().IsFolder():
		err = d.failure(name, syscall.EISDIR)
	case n.contents == nil:
		err = d.failure(name, syscall.ELOOP)
	case n.seen.mode&permission == 0:
		err = d.failure(name, syscall.EACCES)
	case flags&os.O_TRUNC != 0:
		err = treeFile{d.tree, n}.Truncate(0)
	}
	return treeFile{d.tree, n}, err
}

func (d *folder) Rename(name string, to tree.Folder, newName string) error {
	target := to.(*folder)
	n, err := d.find(name)
	if err != nil {
		return err
	}
	switch old := target.seen.children[newName]; {
	case n.device != target.device:
		return target.failure(newName, syscall.EXDEV)
	case old != nil && old.info().IsFolder():
		return target.failure(newName, syscall.EISDIR)
	case target.checkWritable(newName) != nil:
		return target.checkWritable(newName)
	}
	take, give := d.naming(name, nil), target.naming(newName, n)
	return d.tree.change("rename", path.Join(target.path, newName), change{
		reads: slices.Concat(take.reads, give.reads), writes: slices.Concat(take.writes, give.writes),
		apply: func(version view) { take.apply(version); give.apply(version) },
	})
}

func (d *folder) Remove(name string) error {
	if n, err := d.find(name); err != nil {
		return err
	} else if len(n.seen.children) > 0 {
		return d.failure(name, syscall.ENOTEMPTY)
	}
	return d.tree.change("remove", path.Join(d.path, name), d.naming(name, nil))
}

func (d *folder) set(name, property string, set func(*metadata)) error {
	n, err := d.find(name)
	if err != nil {
		return err
	}
	return d.tree.change("set "+property, path.Join(d.path, name), change{
		writes: []place{{n, "/" + property}}, apply: func(version view) { set(version(n)) },
	})
}

func (d *folder) SetMode(name string, mode uint32) error {
	return d.set(name, "mode", func(m *metadata) { m.mode = m.mode&syscall.S_IFMT | mode })
}

func (d *folder) SetTime(name string, modifiedNs int64) error {
	return d.set(name, "time", func(m *metadata) { m.modifiedNs = modifiedNs })
}

func (d *folder) Attribute(key string) ([]byte, error) { return d.seen.attributes[key], nil }

func (d *folder) SetAttribute(key string, value []byte) error {
	value = slices.Clone(value)
	return d.set(".", key, func(m *metadata) { m.attributes[key] = value })
}

func (d *folder) Sync() error {
	if d.tree.skipsSync() {
		return nil
	}
	err := d.tree.attempt("sync", d.path)
	if err == nil {
		d.tree.keep(func(n *node) bool { return n == d.node })
	}
	return err
}

func (d *folder) SyncAll() error { return d.tree.syncAll(d.device, d.path) }

type treeFile struct {
	tree *Tree
	*node
}

func (f treeFile) Info() (tree.Info, error)                   { return f.info(), nil }
func (f treeFile) Close() error                               { return nil }
func (f treeFile) ReadAt(p []byte, offset int64) (int, error) { return f.contents.ReadAt(p, offset) }
func (f treeFile) Write(p []byte) (int, error)                { return f.WriteAt(p, f.info().Size) }

func (f treeFile) WriteAt(p []byte, offset int64) (int, error) {
	f.seen.modifiedNs = touchedNs
	return f.contents.WriteAt(p, offset)
}

func (f treeFile) Truncate(sizeBytes int64) error {
	if err := f.tree.attempt("truncate", f.diskName()); err != nil {
		return err
	}
	n, size := f.contents.inode, int(sizeBytes)
	if f.uncut == nil {
		f.uncut = append([]byte{}, n.medium...)
	}
	n.cache, n.medium = extended(n.cache, size)[:size], n.medium[:min(size, len(n.medium))]
	n.unsynced = slices.DeleteFunc(n.unsynced, func(s sector) bool { return s.offset >= size })
	for i := range n.unsynced {
		s := &n.unsynced[i]
		clear(s.bytes[min(size-s.offset, sectorBytes):])
	}
	return nil
}

func (f treeFile) Sync() error {
	if f.tree.skipsSync() {
		return nil
	}
	err := f.contents.Sync()
	if err == nil {
		f.uncut = nil
	}
	return err
}
