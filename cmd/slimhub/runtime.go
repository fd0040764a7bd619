// This file sets the Go runtime up for serving. GOMAXPROCS and GOGC in the environment still win.

package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

func tuneRuntime() {
	// The committer, its sync, the ACKs and the deliveries each hold a processor through a system or C
	// call. With too few, Zenoh's threads wait for the runtime to take one back before every callback.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 8))
	}
	// The heap is small, since the index and staging lie outside it, so collecting early costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
