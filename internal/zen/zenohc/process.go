//go:build cgo && !purego && !goengine

// Settings that belong to the whole process: Zenoh's threads and log, and the C allocator.

package zenohc

// #include "fast.h"
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"
)

// When a peer dies while a put or a reply waits for its link, Zenoh's clean-up can wait behind it
// until its deadline, on one send thread and one receive thread. By default there is a single
// send thread, so every link of every session would stall.
const (
	libraryThreads = 4  // outlasts three such deaths at once
	programThreads = 12 // outlasts the death of all who pull from a hub, and of its subscribers
)

var started sync.Once

// startZenoh gives Zenoh spare threads, unless the user has set ZENOH_RUNTIME or Zenoh is running already.
// Zenoh takes the number only from that variable, and reads it once. So it is there for one empty
// session, in C's environment alone: Go never sees it, and no child process inherits it.
func startZenoh(threads int) {
	started.Do(func() {
		C.zc_try_init_log_from_env() // silent unless RUST_LOG is set
		if os.Getenv("ZENOH_RUNTIME") != "" {
			return
		}
		name := C.CString("ZENOH_RUNTIME")
		value := C.CString(fmt.Sprintf("(tx: (worker_threads: %d), rx: (worker_threads: %[1]d))", threads))
		defer C.free(unsafe.Pointer(name))
		defer C.free(unsafe.Pointer(value))
		C.setenv(name, value, 1)
		defer C.unsetenv(name)
		openEmptySession()
	})
}

// openEmptySession ignores errors: a real session comes next, and reports its own.
func openEmptySession() {
	z, err := zenoh.NewConfigFromStr(`{listen: {endpoints: []}, transport: {shared_memory: {enabled: false}},
		scouting: {multicast: {enabled: false}, gossip: {enabled: false}}}`)
	if err != nil {
		return
	}
	session, err := zenoh.Open(z, nil)
	if err == nil {
		session.Drop()
	}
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
