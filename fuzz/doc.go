// Package fuzz holds the evidence that no ACKed chunk is lost: a seeded crash simulation of the
// real store on a faulty disk, a test for each known kind of fault, and fuzz targets for recovery.
// It has tests only. docs/internals/testing.md says how to run them for longer, and how to replay a seed.
// It may import any library package of slimhub and internal/testing, and nothing imports it.
package fuzz
