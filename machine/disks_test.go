//go:build machine

// This file makes disks in the guest: files in its memory, under the kernel's device mapper.
// Each is taken away when its test ends.

package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const (
	sectorBytes = 512
	blockBytes  = 4096
	diskSectors = 2 << 30 / sectorBytes
)

func sparseFile(t *testing.T, sectors int64) (path string) {
	path = filepath.Join(t.TempDir(), "image")
	must(t, os.WriteFile(path, nil, 0o600))
	must(t, os.Truncate(path, sectors*sectorBytes))
	return path
}

// newImage returns a file that holds an empty file system.
func newImage(t *testing.T, fileSystem string) (path string) {
	path = sparseFile(t, diskSectors)
	run(t, "mkfs."+fileSystem, "-q", path)
	return path
}

func loop(t *testing.T, image string) (device string) {
	device = run(t, "losetup", "--find", "--show", image)
	t.Cleanup(func() { run(t, "losetup", "--detach", device) })
	return device
}

// whole returns a table of the device mapper that gives a whole disk to one target.
func whole(target string, args ...any) string {
	return fmt.Sprintf("0 %d ", diskSectors) + fmt.Sprintf(target, args...)
}

func mapDevice(t *testing.T, name, table string) (device string) {
	run(t, "dmsetup", "create", name, "--table", table)
	t.Cleanup(func() { run(t, "dmsetup", "remove", "--retry", name) })
	return "/dev/mapper/" + name
}

func mount(t *testing.T, device, dir, fileSystem, options string) string {
	must(t, syscall.Mount(device, dir, fileSystem, 0, options))
	t.Cleanup(func() { must(t, syscall.Unmount(dir, 0)) })
	return dir
}

// dropCaches makes the next reads go to the disk.
func dropCaches(t *testing.T) {
	syscall.Sync()
	must(t, os.WriteFile("/proc/sys/vm/drop_caches", []byte("1"), 0))
}
