package sim

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"slimhub/internal/vfs/tree"
)

// Each step is taken on a real folder and on a simulated one, and must end alike.
func TestASimulatedTreeAnswersAsARealOne(t *testing.T) {
	real, err := tree.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var stories [2][]string
	for i, top := range []tree.Folder{real, NewTree(1).Top()} {
		note := func(value any, err error) {
			errno, _ := errors.AsType[syscall.Errno](err)
			if err != nil {
				value = nil
			}
			stories[i] = append(stories[i], fmt.Sprint(value, " ", err != nil, " ", errno))
		}
		note(nil, top.Mkdir("sub", 0o700))
		note(nil, top.Mkdir("sub", 0o700))
		sub, _ := top.Enter("sub")
		note(nil, tree.WriteFile(top, "file", os.O_TRUNC, []byte("longer")))
		note(nil, tree.WriteFile(top, "file", os.O_TRUNC, []byte("one")))
		note(nil, tree.WriteFile(top, "file", os.O_APPEND, []byte("two")))
		note(nil, tree.WriteFile(top, "file", os.O_EXCL, nil))
		note(nil, top.Symlink("sub", "link"))
		for _, name := range []string{"file", "link", "sub", "absent"} {
			_, err := top.Enter(name)
			note(nil, err)
			note(nil, tree.With(top, name, os.O_WRONLY, func(file tree.File) error { return file.Truncate(4) }))
			note(top.ReadLink(name))
			note(nil, top.SetTime(name, 5e9))
			info, err := top.Stat(name)
			note(fmt.Sprint(info.Mode, info.ModifiedNs), err)
		}
		note(nil, top.Rename("file", top, "sub"))
		note(nil, top.Rename("file", sub, "moved"))
		note(tree.ReadFile(sub, "moved"))
		note(nil, top.Remove("sub"))
		note(nil, errors.Join(sub.Remove("moved"), top.Remove("sub"), top.Sync(), top.SyncAll()))
		note(top.List())
		note(top.Attribute("user.absent"))
	}
	if !slices.Equal(stories[0], stories[1]) {
		t.Errorf("real:\n%s\nsimulated:\n%s", strings.Join(stories[0], "\n"), strings.Join(stories[1], "\n"))
	}
}

func TestACutKeepsAnyChangesButThoseOfOneNameInOrder(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(300) {
		disk := NewTree(seed)
		top := disk.Top()
		if err := errors.Join(top.Symlink("x", "synced"), top.Sync(), top.Symlink("x", "a"), top.Rename("a", top, "b"), top.Mkdir("c", 0o700)); err != nil {
			t.Fatal(err)
		}
		disk.CutPower()
		names, _ := disk.Top().List()
		outcomes[strings.Join(names, " ")] = true
	}
	want := []string{"a c synced", "a synced", "b c synced", "b synced", "c synced", "synced"}
	if got := slices.Sorted(maps.Keys(outcomes)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
