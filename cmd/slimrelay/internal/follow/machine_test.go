// A simulated folder of logs, with a writer and a rotator that may act between any two calls of the follower.

package follow

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"slimhub/internal/vfs/sim"
)

type inode struct {
	number, bornNs, modifiedNs int64
	data                       []byte
	// syncedBytes of data outlive a power cut.
	syncedBytes int
	opens       int
}

// A machine uses the numbers of its inodes again at once.
type machine struct {
	clock *sim.Clock
	names map[string]*inode
	all   []*inode
	// keepsBirths says that its inodes have a time of birth.
	keepsBirths bool
	// spent are numbers that no new inode gets.
	spent []int64
	// between runs before each call of the follower.
	between func()
	// neverSync is for showing that the simulation needs the syncs.
	neverSync bool
	calls     int
}

func (m *machine) call() {
	m.calls++
	m.between()
}

func (m *machine) create(name string) *inode {
	named := slices.Collect(maps.Values(m.names))
	m.all = slices.DeleteFunc(m.all, func(n *inode) bool { return n.opens == 0 && !slices.Contains(named, n) })
	n := &inode{number: 1}
	for slices.Contains(m.spent, n.number) || slices.ContainsFunc(m.all, func(other *inode) bool { return other.number == n.number }) {
		n.number++
	}
	m.names[name], m.all = n, append(m.all, n)
	if m.append(n, nil); m.keepsBirths {
		n.bornNs = n.modifiedNs
	}
	return n
}

// remount gives each inode another number. Without times of birth, a copy that then gets the log's old number is
// in every respect a renamed file which the log repeats: see TestARepeatedLogIsNotTakenForACopy.
func (m *machine) remount() {
	if !m.keepsBirths {
		m.spent = append(m.spent, m.names["app.log"].number)
	}
	for _, n := range m.all {
		n.number += 100
	}
}

func (m *machine) append(n *inode, data []byte) {
	m.clock.Advance(time.Millisecond)
	n.data, n.modifiedNs = append(n.data, data...), m.clock.Wall
}

func (m *machine) truncate(n *inode) {
	n.data, n.syncedBytes = nil, 0
	m.append(n, nil)
}

func (m *machine) rename(from, to string) {
	if n := m.names[from]; n != nil {
		m.names[to] = n
		delete(m.names, from)
	}
}

var compressor = gzip.NewWriter(nil)

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	compressor.Reset(&packed)
	_, _ = compressor.Write(data) // a buffer never fails
	_ = compressor.Close()
	return packed.Bytes()
}

func (m *machine) Glob(pattern string) (matches []string, _ error) {
	m.call()
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		if matched, _ := path.Match(pattern, "/logs/"+name); matched {
			matches = append(matches, "/logs/"+name)
		}
	}
	return matches, nil
}

func (m *machine) Resolve(path string) (string, error) { return path, nil }

func (m *machine) Names(string) ([]string, error) {
	m.call()
	return slices.Sorted(maps.Keys(m.names)), nil
}

func (n *inode) stamp() stamp {
	return stamp{identity{uint64(n.number), n.bornNs}, int64(len(n.data)), n.modifiedNs}
}

func (m *machine) Stat(name string) (stamp, error) {
	m.call()
	if n := m.names[path.Base(name)]; n != nil {
		return n.stamp(), nil
	}
	return stamp{}, fs.ErrNotExist
}

func (m *machine) Open(name string) (file, error) {
	m.call()
	if n := m.names[path.Base(name)]; n != nil {
		n.opens++
		return &openInode{m, n}, nil
	}
	return nil, fs.ErrNotExist
}

type openInode struct {
	m *machine
	n *inode
}

func (o *openInode) ReadAt(p []byte, offset int64) (int, error) {
	o.m.call()
	size := copy(p, o.n.data[min(int(offset), len(o.n.data)):])
	if size < len(p) {
		return size, io.EOF
	}
	return size, nil
}

func (o *openInode) Stamp() (stamp, error) {
	o.m.call()
	return o.n.stamp(), nil
}

func (o *openInode) Sync() error {
	if o.m.call(); !o.m.neverSync {
		o.n.syncedBytes = len(o.n.data)
	}
	return nil
}

func (o *openInode) Close() error {
	o.n.opens--
	o.n = nil // so that a later use fails loudly
	return nil
}

// A rotation is how logrotate is set up.
type rotation struct {
	copyTruncate, compress, delayCompress bool
	keep                                  int
}

// steps returns the system calls of one rotation of name. reopen is the signal to the writer, and destroy is told
// of bytes that are about to be gone for good.
func (m *machine) steps(r rotation, name string, reopen func(), destroy func(data []byte, knowable bool)) (steps []func()) {
	old := func(number int) string { return fmt.Sprint(name, ".", number) }
	compress := func() {
		var plain, packed *inode
		var data []byte
		steps = append(steps, func() {
			if plain = m.names[old(1)]; plain != nil {
				packed, data, plain.syncedBytes = m.create(old(1)+".gz"), gzipped(plain.data), len(plain.data)
			}
		}, func() {
			if plain != nil {
				m.append(packed, data[:len(data)/2])
			}
		}, func() {
			if plain != nil {
				packed.data, packed.modifiedNs, packed.syncedBytes = data, plain.modifiedNs, len(data)
			}
		}, func() { delete(m.names, old(1)) })
	}
	if r.compress && r.delayCompress {
		compress()
	}
	for number := r.keep; number > 0; number-- {
		steps = append(steps, func() {
			m.rename(old(number), old(number+1))
			m.rename(old(number)+".gz", old(number+1)+".gz")
		})
	}
	if r.copyTruncate {
		var copied *inode
		copyUpTo := func(share int) {
			live := m.names[name]
			live.syncedBytes = len(live.data)
			m.append(copied, live.data[len(copied.data):len(live.data)/share])
			copied.syncedBytes = len(copied.data)
		}
		steps = append(steps, func() { copied = m.create(old(1)) }, func() { copyUpTo(2) }, func() { copyUpTo(1) }, func() {
			destroy(m.names[name].data[min(len(copied.data), len(m.names[name].data)):], false)
			m.truncate(m.names[name])
			reopen()
		})
	} else {
		steps = append(steps, func() { m.rename(name, old(1)) }, func() { m.create(name) }, reopen)
	}
	if r.compress && !r.delayCompress {
		compress()
	}
	return append(steps, func() {
		if n := m.names[old(r.keep+1)]; n != nil {
			destroy(n.data, true)
		}
		if n := m.names[old(r.keep+1)+".gz"]; n != nil {
			reader, _ := gzip.NewReader(bytes.NewReader(n.data))
			data, _ := io.ReadAll(reader)
			destroy(data, true)
		}
		delete(m.names, old(r.keep+1))
		delete(m.names, old(r.keep+1)+".gz")
	})
}
