//go:build 386 || arm || mips || mipsle

// This file makes a build for a 32-bit system fail in words that say why.

package program

const _ int = "slimhub needs a 64-bit system"
