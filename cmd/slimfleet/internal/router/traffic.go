// What the kernel knows of a link. Asking it costs the node nothing.

package router

import (
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Each packet has this many bytes of IP header, and of TCP header with timestamps.
const (
	headerBytesIPv4 = 20 + 32
	headerBytesIPv6 = 40 + 32
)

// traffic is a connection's counts since it began. Those of packets wrap around.
type traffic struct {
	bytesIn, bytesOut     uint64
	packetsIn, packetsOut uint32
}

// measure brings a node's presence up to date. What a link carries between the last call and its end is
// not counted. It is for a caller that holds Router.mu.
func (n *node) measure(now time.Time) {
	if n.link == nil {
		return
	}
	info := tcpInfo(n.link.conn)
	if info == nil {
		return
	}
	header := uint64(headerBytesIPv6)
	if address, ok := n.link.conn.RemoteAddr().(*net.TCPAddr); ok && address.IP.To4() != nil {
		header = headerBytesIPv4
	}
	was, is := n.link.counted, traffic{info.Bytes_received, info.Bytes_acked, info.Segs_in, info.Segs_out}
	n.BytesIn += is.bytesIn - was.bytesIn + header*uint64(is.packetsIn-was.packetsIn)
	n.BytesOut += is.bytesOut - was.bytesOut + header*uint64(is.packetsOut-was.packetsOut)
	n.link.counted = is
	n.LastHeard = now.Add(-time.Duration(info.Last_data_recv) * time.Millisecond)
}

// tcpInfo returns nil for a connection that has just been closed.
func tcpInfo(conn net.Conn) (info *unix.TCPInfo) {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil
	}
	closed := raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
	if closed != nil || err != nil {
		return nil
	}
	return info
}
