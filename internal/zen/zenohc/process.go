//go:build cgo && !purego && !goengine

// Settings that belong to the whole process: Zenoh's threads and log, and the C allocator.

package zenohc

// #include "fast.h"
import "C"

import (
	"os"
	"runtime"
	"sync"
)

// When a peer dies while a put or a reply waits for its link, Zenoh's clean-up can wait behind it
// until its deadline, on one send thread and one receive thread. By default there is a single
// send thread, so every link of every session would stall.
const (
	// libraryThreads outlast three such deaths at once.
	libraryThreads = 4
	// programThreads outlast the death of all who pull from a hub, and of its subscribers.
	programThreads = 12
)

var started sync.Once

// startZenoh gives Zenoh spare threads, unless the user has set ZENOH_RUNTIME or Zenoh is running already.
func startZenoh(threads int) {
	started.Do(func() {
		C.zen_set_threads(C.int(threads))
		C.zc_try_init_log_from_env() // silent unless RUST_LOG is set
	})
}

// TuneProcess gives Zenoh the threads that a hub needs, and bounds the memory that the C allocator keeps.
// That is a program's choice and not a library's, so a program calls it before it opens its first session.
func TuneProcess() {
	// Each call into C holds a processor. With too few, Zenoh's threads wait for the runtime to take
	// one back before every callback.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 8))
	}
	C.zen_tune_malloc()
	startZenoh(programThreads)
}
