// What Linux knows of a TCP connection, and its settings for slow links. See tcp(7) and linux/tcp.h.

package link

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// sendBufferBytesMax holds what is in flight on the longest, fastest link that is served, several times over.
const sendBufferBytesMax = 32 << 20

// tcpState fails for any other socket, and where the report lacks the fields of Linux 4.6, as under an emulator.
func tcpState(fd uintptr) (s state, ok bool) {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Min_rtt == 0 {
		return s, false
	}
	return state{
		acked: int64(info.Bytes_acked), ackedPackets: info.Delivered, dataPackets: info.Data_segs_in,
		outstanding: info.Unacked > 0 || info.Notsent_bytes > 0, unsent: int(info.Notsent_bytes),
		// Probes are counted in place of timeouts when no packet can even be sent. An answer resets them.
		timeouts:     int(max(info.Retransmits, info.Probes)),
		quiet:        time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond,
		slack:        (time.Duration(info.Rtt) + 4*time.Duration(info.Rttvar)) * time.Microsecond,
		roundTripMin: time.Duration(min(info.Min_rtt, info.Rtt)) * time.Microsecond,
		// Bytes_sent has what was sent again too. Before Linux 4.19 it is 0.
		traffic: traffic{info.Bytes_received, max(info.Bytes_sent, info.Bytes_acked), info.Segs_in, info.Segs_out},
	}, true
}

// limitUnsent makes the socket writable only while less than half of this is unsent.
func limitUnsent(fd uintptr, size int) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size) // any TCP socket takes it
}

// enlargeSendBuffer asks for more than the kernel would choose, if net.core.wmem_max allows that. Otherwise
// it must not ask, since that ends the kernel's own tuning. Only what is in flight fills the buffer.
func enlargeSendBuffer(fd uintptr) {
	// The kernel doubles what it is asked for.
	if allowed := min(lastNumberIn("/proc/sys/net/core/wmem_max"), sendBufferBytesMax/2); allowed > 0 && 2*allowed > lastNumberIn("/proc/sys/net/ipv4/tcp_wmem") {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, allowed) // any socket takes it
	}
}

// lastNumberIn returns 0 if the file cannot be read.
func lastNumberIn(path string) int {
	text, _ := os.ReadFile(path)
	number, _ := strconv.Atoi(strings.TrimSpace(string(text[bytes.LastIndexByte(text, '\t')+1:])))
	return number
}

// isWritable also asks the kernel for the wake-up that Go's poller then waits for.
func isWritable(fd uintptr) bool {
	polled := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	ready, err := unix.Poll(polled[:], 0)
	return ready > 0 || err != nil
}

// keepPagesSmall keeps one byte in a mapping from taking 2 MiB of memory.
func keepPagesSmall(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
}
