//go:build !linux

// Other kernels are not asked, so a link knows only how much they have taken from it.

package link

func tcpState(uintptr) (s state, ok bool) { return s, false }
func limitUnsent(uintptr, int)            {}
func enlargeSendBuffer(uintptr)           {}
func isWritable(uintptr) bool             { return true }
func keepPagesSmall([]byte)               {}
