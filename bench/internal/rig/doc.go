// Package rig is what slimhub's benchmarks share: server processes, chunks,
// senders, the disk, and tables of results. It needs Linux.
//
// A benchmark can do nothing about a failure but stop, as a test does. So only a [Sender]
// returns errors, as package client's does, and all else stops through [Must].
package rig
