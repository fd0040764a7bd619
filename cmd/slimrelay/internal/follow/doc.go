// Package follow sends logs as they grow, each line once, through rotation, kills and power cuts.
//
// A log is its live file and that file's rotated siblings. The follower keeps a record for each: a mark, which is
// a length and hashes of the bytes at both ends of it, and how much has been taken to be sent. A look at the log's
// folder matches records to files, by their contents where names and inodes cannot be trusted. The oldest record
// with bytes that are not taken goes next, so rotation is no special case.
//
// What is taken from one file without a break is an epoch. A piece names its epoch and its offset in that, and the
// receiver drops what it has already. That is sound because one place always means the same bytes:
//
//  1. The file is synced, and then its mark and the epoch's length are saved, before a byte of that length leaves.
//  2. After each read, the file must still hold its mark.
//  3. An epoch begins only when all of the one before is ACKed, or can no longer be read.
//
// The package imports format, journal, notify, ranges and status. One goroutine does all the work, and ACKs reach
// it through a channel.
package follow
