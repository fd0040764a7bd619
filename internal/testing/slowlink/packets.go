// Carrying IPv4 packets from one host to the other.

package slowlink

import (
	"encoding/binary"
	"slices"
	"time"
)

// These are the flags of a TCP header.
const (
	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10
)

// lateBy is how long after its time a packet counts as late.
const lateBy = 20 * time.Millisecond

// carry runs until the link is closed.
func (l *Link) carry(from, to *Host, shape Shape) {
	type delayed struct {
		packet []byte
		due    time.Time
	}
	onTheWay := make(chan delayed, 1024+shape.inFlightBytes()/100)
	defer close(onTheWay)
	go func() {
		for p := range onTheWay {
			time.Sleep(time.Until(p.due))
			// A write fails only once the link is closed.
			if passes, reset := l.judge(p.packet, p.due); passes {
				_, _ = to.device.Write(p.packet)
			} else if reset {
				_, _ = from.device.Write(resetFor(p.packet))
			}
		}
	}()
	for buffer := make([]byte, shape.packetBytes()); ; {
		size, err := from.device.Read(buffer)
		if err != nil {
			return
		}
		if isTCP := size >= 40 && buffer[0] == 0x45 && buffer[9] == 6; isTCP {
			onTheWay <- delayed{slices.Clone(buffer[:size]), time.Now().Add(shape.RoundTrip / 2)}
		}
	}
}

// judge says what becomes of a packet, and counts it unless the link is down.
func (l *Link) judge(packet []byte, due time.Time) (passes, reset bool) {
	tcp := packet[20:]
	source, target, flags := binary.BigEndian.Uint16(tcp), binary.BigEndian.Uint16(tcp[2:]), tcp[13]
	connection := [2]uint16{min(source, target), max(source, target)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.downUntil) {
		return false, false
	}
	l.traffic.IPBytes += int64(len(packet))
	l.traffic.PayloadBytes += int64(len(tcp) - int(tcp[12]>>4)*4)
	if time.Since(due) > lateBy {
		l.traffic.LateBytes += int64(len(packet))
	}
	if flags&(flagSYN|flagACK) == flagSYN {
		l.known[connection] = true
	}
	return l.known[connection], l.resets && flags&flagRST == 0
}

// resetFor returns the packet that ends the connection for the sender of packet.
func resetFor(packet []byte) []byte {
	source, target, tcp := packet[12:16], packet[16:20], packet[20:]
	ip := slices.Concat([]byte{0x45, 0, 0, 40, 0, 0, 0, 0, 64, 6, 0, 0}, target, source)
	binary.BigEndian.PutUint16(ip[10:], checksum(ip))
	reset := slices.Concat(tcp[2:4], tcp[0:2], tcp[8:12], []byte{0, 0, 0, 0, 0x50, flagRST, 0, 0, 0, 0, 0, 0})
	binary.BigEndian.PutUint16(reset[16:], checksum(slices.Concat(target, source, []byte{0, 6, 0, 20}, reset)))
	return append(ip, reset...)
}

// checksum is the Internet's (RFC 1071), of an even number of bytes.
func checksum(data []byte) uint16 {
	var sum uint32
	for pair := range slices.Chunk(data, 2) {
		sum += uint32(binary.BigEndian.Uint16(pair))
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
