package tree

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhereSyncfsIsBelieved(t *testing.T) {
	for release, want := range map[string]bool{"4.19.0-27-arm64": false, "5.7.19": false, "5.8.0": true, "5.10.0-rc1": true, "6.1": true, "10.0.1": true, "": false} {
		if got := syncfsTellsErrors(release, unix.EXT4_SUPER_MAGIC); got != want {
			t.Errorf("Linux %q: %v", release, got)
		}
	}
	if syncfsTellsErrors("6.12", unix.OVERLAYFS_SUPER_MAGIC) || syncfsTellsErrors("6.12", unix.FUSE_SUPER_MAGIC) {
		t.Error("it is believed on an overlay or on FUSE")
	}
}

func TestElsewhereEachWrittenFileIsKeptOnceAndItsErrorIsTold(t *testing.T) {
	top, err := Open(t.TempDir())
	must(t, err)
	kept := map[uint64]*os.File{}
	top.(*folder).writes.kept = kept
	for i := range keptMax + 2 {
		must(t, WriteFile(top, fmt.Sprint(i), os.O_APPEND, []byte("one")))
	}
	must(t, WriteFile(top, fmt.Sprint(keptMax), os.O_APPEND, []byte("two")))
	if _, err := ReadFile(top, "0"); err != nil || len(kept) != 2 {
		t.Fatalf("%d files are kept: %v", len(kept), err)
	}
	for _, file := range kept {
		must(t, file.Close()) // so that its sync fails
	}
	if err := top.SyncAll(); !errors.Is(err, os.ErrClosed) || len(kept) != 0 {
		t.Errorf("%d files are kept: %v", len(kept), err)
	}
}
