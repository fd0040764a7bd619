package vfs

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lockedWithFile returns a locked folder, in which "f" is open.
func lockedWithFile(t *testing.T, dir string) (Disk, File) {
	disk := Real(dir).Disk
	lock, err := disk.Lock(Create)
	must(t, err)
	file, err := disk.Open("f", Create)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(file.Close(), lock.Close())) })
	return disk, file
}

func TestALockedFolderIsReachedWhereverItsPathLeads(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "ring")
	disk, _ := lockedWithFile(t, dir)
	must(t, errors.Join(os.Rename(dir, dir+".moved"), os.Mkdir(dir, 0o700), os.WriteFile(dir+"/f", []byte("another's"), 0o600)))

	must(t, With(disk, "f", ReadWrite, func(f File) error { return WriteSync(f, []byte("ours"), 0) }))
	must(t, errors.Join(disk.Rename("f", "g"), With(disk, "h", Create, File.Sync), disk.Remove("h"), disk.SyncDir()))
	names, err := disk.List()
	must(t, err)
	ours, _ := os.ReadFile(dir + ".moved/g")
	theirs, _ := os.ReadFile(dir + "/f")
	if len(names) != 1 || names[0] != "g" || string(ours) != "ours" || string(theirs) != "another's" {
		t.Errorf("the folder lists %v and holds %q, and the other holds %q", names, ours, theirs)
	}
}

func TestAFolderIsOutOfReachOnceItsLockIsClosed(t *testing.T) {
	disk := Real(t.TempDir()).Disk
	lock, err := disk.Lock(ReadWrite)
	must(t, errors.Join(err, lock.Close()))
	if _, err := disk.Open("f", Create); !errors.Is(err, fs.ErrClosed) {
		t.Error(err)
	}
}

func TestCheckPathNoticesEveryWayOfLosingAFile(t *testing.T) {
	for name, harm := range map[string]func(dir string) error{
		"deleted":        func(dir string) error { return os.Remove(dir + "/f") },
		"renamed":        func(dir string) error { return os.Rename(dir+"/f", dir+"/g") },
		"replaced":       func(dir string) error { return errors.Join(os.Remove(dir+"/f"), os.WriteFile(dir+"/f", nil, 0o600)) },
		"folder renamed": func(dir string) error { return os.Rename(dir, dir+".moved") },
		"folder copied": func(dir string) error {
			return errors.Join(os.Rename(dir, dir+".moved"), os.CopyFS(dir, os.DirFS(dir+".moved")))
		},
	} {
		dir := filepath.Join(t.TempDir(), "ring")
		_, file := lockedWithFile(t, dir)
		must(t, file.CheckPath())
		if allocations := testing.AllocsPerRun(100, func() { _ = file.CheckPath() }); allocations > 0 {
			t.Errorf("%v allocations", allocations)
		}
		must(t, harm(dir))
		if err := file.CheckPath(); !errors.Is(err, ErrMoved) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestARelativePathAndALinkStillLeadToTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink(t.TempDir(), "link"))
	_, file := lockedWithFile(t, "link/ring")
	t.Chdir("/")
	must(t, file.CheckPath())
}

func TestAMappedPagePastTheEndFailsWithoutASignalAndReadsAsZeros(t *testing.T) {
	dir, p := t.TempDir(), make([]byte, 256<<10)
	_, file := lockedWithFile(t, dir)
	must(t, WriteSync(file, bytes.Repeat([]byte{1}, len(p)), 0))
	if !file.ReadMapped(p, 0) {
		t.Fatal("the whole file cannot be read")
	}
	must(t, os.Truncate(dir+"/f", 10))
	if file.ReadMapped(p, 0) {
		t.Error("pages past the end were read")
	}
	must(t, ReadPadded(file, p, 0))
	if ones := bytes.Count(p, []byte{1}); ones != 10 {
		t.Errorf("%d bytes are left of 10", ones)
	}
}

func TestAFailedReadIsAnErrorAndNotZeros(t *testing.T) {
	dir, err := os.Open(t.TempDir())
	must(t, err)
	defer func() { must(t, dir.Close()) }()
	if err := ReadPadded(dir, make([]byte, 1), 7); !Unreadable(err) || !errors.Is(err, syscall.EISDIR) {
		t.Error(err)
	}
}

func TestADirectReadGivesWhatWasWrittenAtAnyOffset(t *testing.T) {
	dir, contents := t.TempDir(), make([]byte, 3*directBytes+100)
	_, _ = rand.Read(contents)
	_, file := lockedWithFile(t, dir)
	_, err := file.WriteAt(contents, 0) // and not synced
	must(t, err)
	for _, offset := range []int{0, 1, directBytes - 1, directBytes, 3*directBytes + 99, len(contents), 9 * directBytes} {
		for _, length := range []int{1, directBytes, 2*directBytes + 7} {
			p, want := make([]byte, length), contents[min(offset, len(contents)):min(offset+length, len(contents))]
			n, err := file.ReadDirect(p, int64(offset))
			if !bytes.Equal(p[:n], want) || (err != nil) != (n < length) || (err != nil && !errors.Is(err, io.EOF)) {
				t.Errorf("%d bytes at %d: got %d, %v", length, offset, n, err)
			}
		}
	}
}
