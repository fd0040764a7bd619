// Package rig is what slimhub's benchmarks share: server processes, chunks,
// senders, the disk, and tables of results. It needs Linux.
package rig
