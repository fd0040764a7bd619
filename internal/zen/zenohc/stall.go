//go:build cgo && !purego

// Letting go of a frozen peer.
//
// Zenoh cannot close a link while a write to it is stuck. The link stays open and matching,
// a blocked put waits out its whole deadline, and once the lease expires a receive thread
// waits behind that put. A write that fails clears all of it, so the kernel is asked to fail
// it. Zenoh has no setting for that, hence the search for its sockets.

package zenohc

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// stallTimeout is how long a TCP link may take none of the bytes offered to it.
// A link that is only slow is never closed for it.
const stallTimeout = 7 * time.Second

// outgoing holds the remote ports of the open sessions. Connections to them come and go,
// so one goroutine for the whole process looks for new ones while there are any.
var outgoing struct {
	sync.Mutex
	ports    map[*Session][]int
	watching bool
}

// limitStalls sets stallTimeout on the session's TCP sockets, present and future, until stop is called.
func (s *Session) limitStalls() (stop func()) {
	setStallTimeout(ports(s.Settings.Listen), unix.Getsockname) // accepted sockets inherit it
	outgoing.Lock()
	defer outgoing.Unlock()
	if remote := ports(s.Settings.Connect); len(remote) > 0 {
		if !outgoing.watching {
			outgoing.ports, outgoing.watching = map[*Session][]int{}, true
			go watchOutgoing()
		}
		outgoing.ports[s] = remote
	}
	return func() {
		outgoing.Lock()
		defer outgoing.Unlock()
		delete(outgoing.ports, s)
	}
}

func watchOutgoing() {
	for {
		outgoing.Lock()
		remote := slices.Concat(slices.Collect(maps.Values(outgoing.ports))...)
		outgoing.watching = len(remote) > 0
		outgoing.Unlock()
		if len(remote) == 0 {
			return
		}
		setStallTimeout(remote, unix.Getpeername)
		time.Sleep(2 * time.Second)
	}
}

func ports(endpoints []string) (ports []int) {
	for _, text := range endpoints {
		if e, _ := parseEndpoint(text); e.port != 0 {
			ports = append(ports, e.port)
		}
	}
	return ports
}

// setStallTimeout covers this process's sockets whose address has one of the ports.
// If it cannot, Zenoh's own deadline still ends a stuck put.
func setStallTimeout(ports []int, address func(fd int) (unix.Sockaddr, error)) {
	if len(ports) == 0 {
		return
	}
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range descriptors {
		fd, _ := strconv.Atoi(entry.Name())
		port := 0
		switch a, _ := address(fd); a := a.(type) {
		case *unix.SockaddrInet4:
			port = a.Port
		case *unix.SockaddrInet6:
			port = a.Port
		}
		if slices.Contains(ports, port) {
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(stallTimeout.Milliseconds()))
		}
	}
}
