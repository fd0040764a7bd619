// Package slowlink joins two network namespaces by a slow, long link, for tests and benchmarks.
// Both ends use the kernel's own TCP, since a proxy would hide its queues. It needs root, ip, tc and nsenter.
//
// The kernel's tbf limits the rate. The packets then pass through this process, which delays and
// counts them, and can forget connections as a carrier's NAT does. Link.mu is the only lock.
package slowlink

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Shape is the same in both directions.
type Shape struct {
	BitsPerSecond int64
	RoundTrip     time.Duration
}

// A Host is a network namespace with a loopback and one end of the link.
type Host struct {
	IP                string
	namespace, device *os.File
}

// A Link joins an edge node to its back end.
type Link struct {
	Node, BackEnd *Host

	mu       sync.Mutex
	traffic  Traffic
	branches int
	// known holds the connections that have begun since the last drop, by their two ports.
	known map[[2]uint16]bool
	// downUntil is when the last outage ends, and resets says whether a forgotten connection is told so.
	downUntil time.Time
	resets    bool
}

// Traffic is what has crossed a link, in both directions together.
type Traffic struct {
	IPBytes, PayloadBytes int64
	// LateBytes is the part of IPBytes that this process carried late, since the machine was too busy.
	LateBytes int64
}

// New makes the two hosts and the link between them.
func New(shape Shape) (*Link, error) { return join(shape, "192.0.2", nil) }

// Branch joins one more node to the same back end, by a link of its own.
func (l *Link) Branch(shape Shape) (*Link, error) {
	l.mu.Lock()
	l.branches++
	subnet := fmt.Sprint("198.18.", l.branches)
	l.mu.Unlock()
	return join(shape, subnet, l.BackEnd.namespace)
}

// join makes a new namespace for the back end too, if it is given none.
func join(shape Shape, subnet string, backEnd *os.File) (l *Link, err error) {
	l = &Link{known: map[[2]uint16]bool{}}
	if l.Node, err = newHost(subnet+".1", shape, nil); err != nil {
		return nil, err
	}
	if l.BackEnd, err = newHost(subnet+".2", shape, backEnd); err != nil {
		return nil, errors.Join(err, l.Node.close())
	}
	go l.carry(l.Node, l.BackEnd, shape)
	go l.carry(l.BackEnd, l.Node, shape)
	return l, nil
}

// packetBytes is larger on a fast link, so that carrying its packets leaves the processor to the programs.
func (s Shape) packetBytes() int64 {
	if s.BitsPerSecond > 100e6 {
		return 9000
	}
	return 1500
}

// inFlightBytes is the rate times the round trip.
func (s Shape) inFlightBytes() int64 { return s.BitsPerSecond / 8 * s.RoundTrip.Milliseconds() / 1000 }

func newHost(ip string, shape Shape, namespace *os.File) (*Host, error) {
	h, made := &Host{IP: ip}, make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with this goroutine, so nothing else runs in the namespace.
		made <- h.enter(namespace)
	}()
	if err := <-made; err != nil {
		return nil, fmt.Errorf("make a network namespace, which needs root: %w", err)
	}
	script := fmt.Sprintf(`ip link set lo up; ip address add %[1]s/24 dev %[1]s; ip link set %[1]s mtu %d txqueuelen 10000 addrgenmode none up
		tc qdisc add dev %[1]s root tbf rate %[3]dbit burst %d limit %d`,
		ip, shape.packetBytes(), shape.BitsPerSecond, max(shape.packetBytes()+100, shape.BitsPerSecond/8/250), max(shape.inFlightBytes(), 16<<10))
	if printed, err := h.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("shape the link: %w: %s", err, printed), h.close())
	}
	return h, nil
}

// enter moves the thread to a namespace, or to a new one, and makes a device there that is named after the host's address.
func (h *Host) enter(namespace *os.File) (err error) {
	if namespace == nil {
		err = unix.Unshare(unix.CLONE_NEWNET)
	} else {
		err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
	}
	if err != nil {
		return err
	}
	if h.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	request, _ := unix.NewIfreq(h.IP) // only a long name fails
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	h.device = os.NewFile(uintptr(fd), "tun")
	return err
}

// Command returns a command that runs on h.
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	namespace := fmt.Sprintf("--net=/proc/%d/fd/%d", os.Getpid(), h.namespace.Fd())
	return exec.Command("nsenter", append([]string{namespace, program}, args...)...)
}

func (h *Host) close() error { return errors.Join(h.device.Close(), h.namespace.Close()) }

// Close removes the link. Each host goes with its last process.
func (l *Link) Close() error { return errors.Join(l.Node.close(), l.BackEnd.close()) }

// Traffic returns the counts so far.
func (l *Link) Traffic() Traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.traffic
}

// Drop carries nothing for the time of the outage, and forgets every connection. Afterwards a packet
// of such a connection is answered with a reset or, without resets, is discarded in silence.
func (l *Link) Drop(outage time.Duration, resets bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.known)
	l.downUntil, l.resets = time.Now().Add(outage), resets
}
