package link

import (
	"net"
	"testing"
	"time"

	"slimhub/internal/zen/codec"
)

// On loopback the kernel would take megabytes that the other side has not acknowledged.
func TestTheKernelIsLeftLittleUnsentAndItsAcknowledgementsAreReported(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	out, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	o := testOptions(1)
	o.Bill = new(Bill)
	near, far := join(t, out, accepted, o, testOptions(2), testMemory())

	const size = 1 << 20
	left := make(chan bool, 1)
	must(t, send(near, codec.Data, make([]byte, size), Drop))
	near.AfterDelivery(codec.Data, func(ok bool) { left <- ok })
	time.Sleep(2 * busyTick)
	if written := near.socket.written.Load(); written > size/2 || len(left) > 0 {
		t.Fatalf("%d bytes were written before any was read", written)
	}
	must(t, send(near, codec.InteractiveHigh, []byte("urgent"), Drop))
	in := listen(far)
	if first, second := next(t, in.payloads), next(t, in.payloads); string(first) != "urgent" || len(second) != size || !next(t, left) {
		t.Errorf("%d bytes came, and then %d", len(first), len(second))
	}
	if billed := o.Bill.OutBytes.Load(); billed <= uint64(near.socket.written.Load()) || o.Bill.InBytes.Load() == 0 {
		t.Errorf("%d bytes are on the bill", billed)
	}
}
