//go:build long

// The cases in which a consumer first waits for the fault to pass. Package client has their twins on simulated time.

package front_test

import "testing"

func TestLongWaitForAnUnreadableChunkByPush(t *testing.T) { startBadHub(t, 50).wantRecvToNameIt() }

func TestLongWaitForAnUnreadableChunkByTake(t *testing.T) {
	startBadHub(t, 50).wantRecvToNameIt("--shared")
}
