// This file sets the Go runtime up for serving. GOGC in the environment still wins.

package main

import (
	"os"
	"runtime/debug"
)

func tuneRuntime() {
	// The heap is small, since the index and staging lie outside it, so collecting early costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
