//go:build cgo && !purego && !goengine

// Finding libzenohc's sockets among those of the process, since it lists none and has no setting for stalls.
//
// Zenoh cannot close a link while a write to it is stuck. The link stays open and matching,
// a blocked put waits out its whole deadline, and once the lease expires a receive thread
// waits behind that put. A write that fails clears all of it, so the kernel is asked to fail it.

package zenohc

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/internal/zen/config"
)

// stallTimeout is how long a TCP link may take none of the bytes offered to it.
// A link that is only slow is never closed for it.
const stallTimeout = 7 * time.Second

// zenohLingerSeconds is the SO_LINGER that Zenoh gives each TCP and TLS link. It tells Zenoh's
// connection from one that the program has to the very same address.
const zenohLingerSeconds = 10

// An address is a TCP address, or the path of a Unix socket.
type address struct {
	tcp  netip.AddrPort
	path string
}

// A socket is a listener, or a stream that may be Zenoh's.
type socket struct {
	fd            int
	local, remote address
	listens       bool
}

// A socketList is the process's sockets at one moment. All sessions share it, so a thousand cost no more than one.
type socketList struct {
	sockets map[socket]struct{}
	peers   map[address]*peerSockets
	stale   time.Time
}

// peerSockets are those that are connected to one address.
type peerSockets struct {
	sockets []socket
	// lasted says that one of them was in the list before, too.
	lasted  bool
	limited sync.Once
}

var latest struct {
	sync.Mutex
	socketList
}

// listSockets reuses the last one for 50 times as long as that took, unless it must be fresh.
func listSockets(fresh bool) socketList {
	latest.Lock()
	defer latest.Unlock()
	started := time.Now()
	if !fresh && started.Before(latest.stale) {
		return latest.socketList
	}
	l := socketList{sockets: map[socket]struct{}{}, peers: map[address]*peerSockets{}}
	descriptors, _ := os.ReadDir("/proc/self/fd") // without it, Zenoh's own deadline still ends a stuck put
	for _, entry := range descriptors {
		fd, _ := strconv.Atoi(entry.Name())
		s, ok := describe(fd)
		if !ok {
			continue
		}
		if l.peers[s.remote] == nil {
			l.peers[s.remote] = &peerSockets{}
		}
		peer := l.peers[s.remote]
		_, lasted := latest.sockets[s]
		peer.sockets, peer.lasted = append(peer.sockets, s), peer.lasted || lasted
		l.sockets[s] = struct{}{}
	}
	l.stale = time.Now().Add(min(max(50*time.Since(started), 100*time.Millisecond), 2*time.Second))
	latest.socketList = l
	return l
}

// connectedTo limits the stalls of the sockets to a, and reports whether one has lasted since the list before.
func (l socketList) connectedTo(a address) (lasted bool) {
	peer := l.peers[a]
	if peer == nil {
		return false
	}
	peer.limited.Do(func() {
		for _, s := range peer.sockets {
			s.limitStalls()
		}
	})
	return peer.lasted
}

func describe(fd int) (s socket, ok bool) {
	local, err := unix.Getsockname(fd)
	if err != nil {
		return s, false
	}
	s = socket{fd: fd, local: addressOf(local)}
	remote, err := unix.Getpeername(fd)
	if err != nil {
		listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		s.listens = listens == 1
		return s, s.listens
	}
	s.remote = addressOf(remote)
	if !s.local.tcp.IsValid() {
		return s, true
	}
	linger, err := unix.GetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER)
	return s, err == nil && linger.Onoff != 0 && linger.Linger == zenohLingerSeconds
}

func addressOf(a unix.Sockaddr) address {
	switch a := a.(type) {
	case *unix.SockaddrInet4:
		return address{tcp: netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))}
	case *unix.SockaddrInet6:
		return address{tcp: netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))}
	case *unix.SockaddrUnix:
		return address{path: a.Name}
	}
	return address{}
}

// resolve gives the addresses that a stream endpoint stands for at present.
func resolve(ctx context.Context, e config.Endpoint) (addresses []address) {
	switch e.Network {
	case "unix":
		return []address{{path: e.Address}}
	case "udp":
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	host, portText, _ := net.SplitHostPort(e.Address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		addresses = append(addresses, address{tcp: netip.AddrPortFrom(ip.Unmap().WithZone(""), uint16(port))})
	}
	return addresses
}

// dialled is where a connection to a ends up.
func (a address) dialled() address {
	switch a.tcp.Addr() {
	case netip.IPv4Unspecified():
		a.tcp = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), a.tcp.Port())
	case netip.IPv6Unspecified():
		a.tcp = netip.AddrPortFrom(netip.IPv6Loopback(), a.tcp.Port())
	}
	return a
}

// covers reports whether a listener on a accepts connections at other.
func (a address) covers(other address) bool {
	return a == other || a.tcp.Addr().IsUnspecified() && a.tcp.Port() == other.tcp.Port()
}

// limitStalls works on a copy of the descriptor, because its number may have passed to another socket.
func (s socket) limitStalls() {
	if limit, err := unix.GetsockoptInt(s.fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT); err != nil || limit != 0 {
		return // done, or no TCP socket: closing the copy of a file would drop the program's locks on it
	}
	fd, err := unix.FcntlInt(uintptr(s.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	s.fd = fd
	if now, _ := describe(fd); now == s {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stallTimeout.Milliseconds()))
	}
}
