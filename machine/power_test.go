//go:build machine

// This file has the power cuts. A program works on a disk under dm-log-writes, which logs each write once
// a flush has made it safe. The test marks the log whenever the program makes a promise. Replaying the log
// up to a mark gives the disk that a cut at that moment leaves, if every write not yet flushed is lost.

package machine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"slimhub/client"
)

// These are the mount options of a power cut's case. The control is neverFlushed, which must lose data.
const (
	honest       = ""
	neverFlushed = "nobarrier"
)

// A promise returns what is lost of it in dir, which is as a cut left it.
type promise func(t *testing.T, dir string) (lost []string)

type workload struct {
	// run works in dir, and calls cut as soon as it has been promised something.
	run func(t *testing.T, dir string, cut func(promise))
	// flushTime is how long each flush takes. If a promise is made too early, its mark then comes before the flush.
	flushTime time.Duration
}

var (
	hubWork   = workload{sendToHub, 50 * time.Millisecond}
	relayWork = workload{receiveByRelay, 500 * time.Millisecond}
)

func powerCuts(work workload, fileSystem, options string) func(*testing.T) {
	return func(t *testing.T) {
		replayed, log := newImage(t, fileSystem), sparseFile(t, diskSectors)
		var promises []promise
		recorded := t.Run("work", func(t *testing.T) {
			device := loop(t, copyOf(t, replayed))
			slow := mapDevice(t, "slow", whole("delay %[1]s 0 0 %[1]s 0 0 %[1]s 0 %d", device, work.flushTime.Milliseconds()))
			logged := mapDevice(t, "logged", whole("log-writes %s %s", slow, loop(t, log)))
			work.run(t, mount(t, logged, t.TempDir(), fileSystem, options), func(p promise) {
				if err := mark("logged"); err != nil {
					t.Error(err)
				}
				promises = append(promises, p)
			})
		})
		if !recorded || len(promises) == 0 {
			t.Fatal("there is nothing to cut")
		}

		replayToNextMark := replayer(t, log, replayed)
		for i, promised := range promises {
			replayToNextMark()
			if options == neverFlushed && i < len(promises)-1 {
				continue // the last cut is enough to show that cuts lose data
			}
			t.Run(fmt.Sprint("cut", i+1), func(t *testing.T) {
				lost := promised(t, mount(t, loop(t, copyOf(t, replayed)), t.TempDir(), fileSystem, ""))
				t.Log("lost:", len(lost))
				if (len(lost) > 0) != (options == neverFlushed) {
					t.Errorf("mounted with %q, the cut lost %v", options, lost)
				}
			})
		}
	}
}

// sendToHub begins with an empty folder, fills several segments, and cuts at some of the ACKs. The first
// chunks come a few at a time, and the rest in bulk, which the hub writes past the page cache.
func sendToHub(t *testing.T, dir string, cut func(promise)) {
	flags := []string{"--capacity=8MiB", "--max-chunk=64KiB"}
	serve(t, dir, flags...)
	var acked []int
	onResult := func(id client.ID, err error) {
		if err != nil {
			return // Flush reports it
		}
		acked = append(acked, numberOf(id))
		if !slices.Contains([]int{1, 26, 51, 110, 170, 230}, len(acked)) {
			return
		}
		promised := acked
		cut(func(t *testing.T, dir string) (lost []string) {
			serve(t, dir, flags...)
			arrivals, err := read(patient(t))
			must(t, err)
			for _, n := range missing(arrivals, promised) {
				lost = append(lost, fmt.Sprint("chunk ", n))
			}
			return lost
		})
	}
	must(t, send(patient(t), client.SenderOptions{WindowChunks: 8, OnResult: onResult}, numbers(0, 51)...))
	must(t, send(patient(t), client.SenderOptions{WindowChunks: 64, OnResult: onResult}, numbers(51, 230)...))
}

// receiveByRelay sends folders and runs of a stream in turn, and cuts once the receiver has confirmed each.
func receiveByRelay(t *testing.T, dir string, cut func(promise)) {
	const key = "/tmp/relay.key"
	if !exists(key) {
		run(t, "slimrelay", "keygen", key)
	}
	serve(t, t.TempDir())
	start(t, "slimrelay", "recv", "--key", key, filepath.Join(dir, "copy"))
	sent := map[string][]byte{}
	for round := range 4 {
		content := randomBytes(round, 300_000)
		sender := exec.Command("slimrelay", "send", "--key", key)
		if round%2 == 0 {
			source, name := t.TempDir(), fmt.Sprintf("folder-%d/file", round)
			must(t, os.Mkdir(filepath.Join(source, filepath.Dir(name)), 0o755))
			must(t, os.WriteFile(filepath.Join(source, name), content, 0o644))
			sender.Args, sent[name] = append(sender.Args, source), content
		} else {
			sender.Args, sender.Stdin = append(sender.Args, "--name=stream", "-"), bytes.NewReader(content)
			sent["stream"] = append(sent["stream"], content...)
		}
		output(t, sender)
		statusWhen(t, "the receiver to confirm", func(s client.HubStatus) bool { return s.PendingChunks == 0 })
		promised := maps.Clone(sent)
		cut(func(t *testing.T, dir string) (lost []string) {
			// What was confirmed may still be in the receiver's spool. The hub has nothing more to give it.
			serve(t, t.TempDir())
			run(t, "slimrelay", "recv", "--key", key, "--until-drained", filepath.Join(dir, "copy"))
			for name, want := range promised {
				if got, _ := os.ReadFile(filepath.Join(dir, "copy", name)); !bytes.Equal(got, want) {
					lost = append(lost, name)
				}
			}
			return lost
		})
	}
}

func copyOf(t *testing.T, image string) (path string) {
	path = filepath.Join(t.TempDir(), "copy")
	run(t, "cp", "--sparse=always", image, path)
	return path
}

// mark does what `dmsetup message NAME 0 mark cut` does. Starting that could let the next flush in first.
func mark(name string) error {
	control, err := unix.Open("/dev/mapper/control", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(control) }()
	var request struct {
		unix.DmIoctl
		sector  uint64
		message [16]byte
	}
	request.Version[0], request.Data_start, request.Data_size = unix.DM_VERSION_MAJOR, unix.SizeofDmIoctl, uint32(unsafe.Sizeof(request))
	request.sector = 0 // the message goes to the target that holds this sector
	copy(request.Name[:], name)
	copy(request.message[:], "mark cut")
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(control), unix.DM_TARGET_MSG, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return fmt.Errorf("marking the log: %w", errno)
	}
	return nil
}

// replayer returns a function that writes the log's entries to image, up to the next mark.
// After the log's first sector, each entry has one sector, and then the sectors that were written.
// See drivers/md/dm-log-writes.c in Linux.
func replayer(t *testing.T, logPath, imagePath string) func() {
	const discardFlag, markFlag = 1 << 2, 1 << 3
	log, err := os.Open(logPath)
	must(t, err)
	image, err := os.OpenFile(imagePath, os.O_WRONLY, 0)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(log.Close(), image.Close())) })
	at := int64(1)
	take := func(sectors int64) []byte {
		p := make([]byte, sectors*sectorBytes)
		_, err := log.ReadAt(p, at*sectorBytes)
		must(t, err)
		at += sectors
		return p
	}
	return func() {
		for {
			var entry struct{ Sector, Sectors, Flags int64 }
			_, err := binary.Decode(take(1), binary.LittleEndian, &entry)
			must(t, err)
			switch {
			case entry.Flags&markFlag != 0:
				return
			case entry.Flags == 0 && entry.Sectors == 0:
				t.Fatal("the log ends before the mark")
			case entry.Flags&discardFlag == 0:
				_, err = image.WriteAt(take(entry.Sectors), entry.Sector*sectorBytes)
				must(t, err)
			}
		}
	}
}
