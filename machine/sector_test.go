//go:build machine

// This file has the case of one block that cannot be read.

package machine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"
)

func badSector(fileSystem string) func(*testing.T) {
	return func(t *testing.T) {
		const blockSectors = blockBytes / sectorBytes
		// dm-integrity fails the read of a block that has no checksum yet, and a write gives it one.
		// So it acts as a bad block does, which the drive replaces when it is written.
		bad := mapDevice(t, "bad", fmt.Sprintf("0 %d integrity %s 0 4 D 1 internal_hash:crc32c", blockSectors, loop(t, sparseFile(t, 1<<16))))
		sound := loop(t, newImage(t, fileSystem))
		dir := mount(t, mapDevice(t, "ring", whole("linear %s 0", sound)), t.TempDir(), fileSystem, "")

		chunks := numbers(0, 1000)
		hub := serve(t, dir)
		mustSend(t, chunks...)
		hub.stop()

		victim, file, block := blockWithinAChunk(t, dir)
		others := slices.Delete(slices.Clone(chunks), victim, victim+1)
		from, to := block*blockSectors, (block+1)*blockSectors
		load := exec.Command("dmsetup", "load", "ring")
		load.Stdin = strings.NewReader(fmt.Sprintf("0 %d linear %s 0\n%d %d linear %s 0\n%d %d linear %s %d\n",
			from, sound, from, blockSectors, bad, to, diskSectors-to, sound, to))
		output(t, load)
		run(t, "dmsetup", "resume", "ring")

		// Reading ahead, the kernel may fill its cache in units far larger than a block, and each fails whole.
		readAhead := func() {
			dropCaches(t)
			if _, err := os.ReadFile(file); !errors.Is(err, syscall.EIO) {
				t.Fatalf("reading over the bad block gave %v", err)
			}
		}

		readAhead()
		hub = serve(t, dir)
		arrivals, err := read(patient(t))
		if lost := missing(arrivals, chunks); !slices.Equal(lost, []int{victim}) {
			t.Errorf("the block lies in chunk %d, and a running hub cannot deliver %d chunks: %v, %v", victim, len(lost), lost, err)
		}
		if s := status(t); s.ReadErrorTotal == 0 || s.PendingChunks != int64(len(chunks)) {
			t.Errorf("the hub should count the failed read, and give up nothing: %+v", s)
		}
		hub.stop()

		readAhead()
		wantText(t, run(t, "slimhub", "give-up", "--yes", dir), "Chunks lost: 1.")
		dropCaches(t)
		_, err = os.ReadFile(file)
		must(t, err)
		serve(t, dir)
		if _, came := wantHeld(t, others...)[victim]; came {
			t.Error("the chunk that was given up is delivered")
		}
		wantText(t, run(t, "slimhub", "losses", "--json"), fmt.Sprintf("%x", idOf(victim)))
	}
}

// blockWithinAChunk finds a block of the disk that holds bytes of one chunk and nothing else, well inside an older segment.
func blockWithinAChunk(t *testing.T, dir string) (chunk int, file string, block int) {
	files, err := filepath.Glob(filepath.Join(dir, "segment-*"))
	must(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		for _, n := range numbers(200, 210) {
			at := bytes.Index(content, payloadOf(n))
			if inFile := (at + blockBytes - 1) / blockBytes; at >= 0 && (inFile+1)*blockBytes <= at+chunkBytes {
				return n, file, blockOnDisk(t, file, inFile)
			}
		}
	}
	t.Fatal("no block lies within a chunk")
	return 0, "", 0
}

func blockOnDisk(t *testing.T, path string, inFile int) int {
	const fibmap = 1 // from linux/fs.h
	file, err := os.Open(path)
	must(t, err)
	block := int32(inFile)
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, file.Fd(), fibmap, uintptr(unsafe.Pointer(&block))); errno != 0 || block == 0 {
		t.Fatalf("finding block %d of %s: %v", inFile, path, errno)
	}
	must(t, file.Close())
	return int(block)
}
