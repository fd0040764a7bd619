//go:build !linux

// This file stands in for crash_linux.go. Elsewhere the system's own limit on cores applies.

package program

func prepareForCrash() error { return nil }
