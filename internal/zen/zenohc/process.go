//go:build cgo && !purego

// Settings that belong to the whole process: Zenoh's threads and log, and the C allocator.

package zenohc

// #include "fast.h"
import "C"

import (
	"os"
	"sync"
)

// When a peer dies while a put waits for its link, Zenoh's clean-up can wait behind that put
// until its deadline, on one send thread and one receive thread. By default there is a single
// send thread, so every link of every session would stall. These outlast three such deaths at once.
const spareThreads = "(tx: (worker_threads: 4), rx: (worker_threads: 4))"

// prepareZenoh must run before the first session opens, when Zenoh reads its environment.
var prepareZenoh = sync.OnceFunc(func() {
	if os.Getenv("ZENOH_RUNTIME") == "" {
		_ = os.Setenv("ZENOH_RUNTIME", spareThreads) // fails only for a malformed name
	}
	C.zc_try_init_log_from_env() // silent unless RUST_LOG is set
})

// TuneProcess bounds the memory that the C allocator keeps for Zenoh. That is a program's
// choice and not a library's, so a program calls it before it opens its first session.
func TuneProcess() {
	C.zen_tune_malloc()
}
