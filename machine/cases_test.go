//go:build machine

// Package machine tests the static archive and package on an emulated machine, with a real kernel and systemd.
// Run it with `make test-machine`, or one case with `make test-machine CASES=luks`.
//
// The tests have two sides. On the host, TestMachine boots the guest that guest.sh built.
// In the guest, TestGuest runs the cases, as root. The emulator may be very slow, so a case waits
// for conditions, and starts few processes.
package machine

import "testing"

// A step is what a case does during one boot. Every boot ends in a reset, with nothing synced.
type step struct {
	run func(*testing.T)
	// diskMissing boots without the driver of the spare disk. Loading the driver makes the disk appear.
	diskMissing bool
	// noArchive leaves out installing the archive, which otherwise comes first.
	noArchive bool
}

// Cases of one step share a machine and a boot, so each undoes what would disturb the others.
// A case of several steps has a machine to itself.
var cases = []struct {
	name  string
	steps []step
}{
	{"service", []step{{run: serviceRestartsUnlessAPersonIsNeeded}}},
	{"watchdog-frozen-hub", []step{{run: frozenHubIsRestarted}}},
	{"watchdog-suspended-disk", []step{{run: suspendedDiskRestartsNothing}}},
	{"clock", []step{{run: clockStepsCostNothing}}},
	{"bad-sector-ext4", []step{{run: badSector("ext4")}}},
	{"bad-sector-xfs", []step{{run: badSector("xfs")}}},
	{"power-cuts-hub-ext4", []step{{run: powerCuts(hubWork, "ext4", honest)}}},
	{"power-cuts-hub-xfs", []step{{run: powerCuts(hubWork, "xfs", honest)}}},
	{"power-cuts-hub-control", []step{{run: powerCuts(hubWork, "ext4", neverFlushed)}}},
	{"power-cuts-relay-ext4", []step{{run: powerCuts(relayWork, "ext4", honest)}}},
	{"power-cuts-relay-xfs", []step{{run: powerCuts(relayWork, "xfs", honest)}}},
	{"power-cuts-relay-control", []step{{run: powerCuts(relayWork, "ext4", neverFlushed)}}},
	{"power-cuts-follow-ext4", []step{{run: powerCuts(followWork, "ext4", honest)}}},
	{"power-cuts-follow-xfs", []step{{run: powerCuts(followWork, "xfs", honest)}}},
	{"power-cuts-follow-control", []step{{run: powerCuts(followWork, "ext4", neverFlushed)}}},
	{"package", []step{{run: installPackage, noArchive: true}, {run: ringOutlivesThePackage, noArchive: true}}},
	{"fleet-units", []step{{run: startFleet, noArchive: true}, {run: fleetIsBack, noArchive: true}}},
	{"own-disk", []step{{run: moveRing("A plain disk", "disk")}, {run: diskComesLate, diskMissing: true}}},
	{"luks", []step{{run: moveRing("An encrypted disk", "crypt")}, {run: ringIsBack}, {run: diskComesLate, diskMissing: true}}},
}
