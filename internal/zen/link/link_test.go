package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/zen/codec"
)

const patience = 20 * time.Second

func testOptions(id byte) Options {
	return Options{
		Role: codec.Peer, ID: []byte{id}, Lease: patience, Timeout: patience, WireBatchBytes: 65535, Priorities: true,
		Admit: func(Remote) error { return nil },
	}
}

// An inbox is a Handler that keeps what it is given.
type inbox struct {
	payloads  chan []byte // nil stands for an oversized message
	dropped   chan struct{}
	ended     chan error
	holdsUpTo int
}

func (in *inbox) Handle(m *codec.Message, oversized bool) error {
	if oversized {
		in.payloads <- nil
	} else {
		in.payloads <- append([]byte{}, m.Payload...)
	}
	return nil
}
func (in *inbox) Holds(_ *codec.Message, size int) bool { return size <= in.holdsUpTo }
func (in *inbox) Dropped(string)                        { in.dropped <- struct{}{} }

func listen(l *Link) *inbox {
	in := &inbox{make(chan []byte, 1024), make(chan struct{}, 1024), make(chan error, 1), 2 << 20}
	go func() { in.ended <- l.Receive(in) }()
	return in
}

func pair(t *testing.T, dialling, accepting Options) (near, far *Link) {
	t.Helper()
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	must(t, err)
	defer func() { _ = listener.Close() }()
	out, err := net.Dial("unix", listener.Addr().String())
	must(t, err)
	in, err := listener.Accept()
	must(t, err)
	return join(t, out, in, dialling, accepting, testMemory())
}

func testMemory() *Memory { return NewMemory(4608<<10, 42<<20, 8<<20) }

// pipedPair is pair for synctest's time. The far side borrows from memory.
func pipedPair(t *testing.T, dialling Options, memory *Memory) (near, far *Link) {
	out, in := net.Pipe()
	return join(t, out, in, dialling, testOptions(2), memory)
}

func join(t *testing.T, out, in net.Conn, dialling, accepting Options, memory *Memory) (near, far *Link) {
	accepted := make(chan error)
	go func() {
		var err error
		far, err = Accept(in, accepting)
		accepted <- err
	}()
	near, err := Dial(out, dialling)
	must(t, errors.Join(err, <-accepted))
	near.Start(testMemory())
	far.Start(memory)
	t.Cleanup(func() { near.Abort(ErrClosed); far.Abort(ErrClosed) })
	return near, far
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func put(payload, attachment []byte) (head, tail []byte) {
	return (&codec.Message{Kind: codec.Push, Key: []byte("k"), Payload: payload, Attachment: attachment}).AppendHead(nil)
}

func send(l *Link, priority codec.Priority, payload []byte, whenFull WhenFull) error {
	head, tail := put(payload, nil)
	return l.Send(priority, head, tail, whenFull, len(payload)%2 == 0)
}

// writeRaw goes round the queues, to say what a sound sender would not.
func writeRaw(l *Link, h codec.Header, body []byte) {
	l.mu.Lock()
	h.Reliable, h.Seq = true, (h.Seq+l.queues[h.Priority].nextSeq)&l.seqMask
	l.mu.Unlock()
	_, _ = l.socket.plain.Write(appendWireBatch(nil, append(h.Append(nil), body...)))
}

func TestEverySizeArrivesWholeAndInOrderOnEachPriorityAcrossTheWrap(t *testing.T) {
	for _, wireBatchBytes := range []int{512, 65535} {
		o := testOptions(1)
		o.WireBatchBytes = wireBatchBytes
		near, far := pair(t, o, testOptions(2))
		for i := range near.queues {
			near.queues[i].nextSeq = 1<<28 - 20
		}
		far.in.start(codec.Open{Lease: patience, FirstSeq: 1<<28 - 20})
		in := listen(far)
		payloads := func(priority codec.Priority) (all [][]byte) {
			random := rand.New(rand.NewPCG(1, uint64(priority)))
			for i := range 120 {
				size := []int{wireBatchBytes - 30 + i%40, lendFromBytes - 20 + i%40, 2 + random.IntN(300_000), 2 + random.IntN(200)}[i%4]
				all = append(all, bytes.Repeat([]byte{byte(priority), byte(i)}, size)[:size])
			}
			return all
		}
		var sending sync.WaitGroup
		want := map[byte][][]byte{}
		for _, priority := range []codec.Priority{codec.InteractiveHigh, codec.Data, codec.DataLow} {
			all := payloads(priority)
			want[byte(priority)] = all
			sending.Go(func() {
				for _, payload := range all {
					if err := send(near, priority, payload, Wait); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for range 3 * 120 {
			got := next(t, in.payloads)
			if !bytes.Equal(got, want[got[0]][0]) {
				t.Fatalf("wire batches of %d: message %d of priority %d is wrong, or out of turn", wireBatchBytes, got[1], got[0])
			}
			want[got[0]] = want[got[0]][1:]
		}
		sending.Wait()
		near.mu.Lock()
		if seq := near.queues[codec.Data].nextSeq; seq > 1<<20 {
			t.Errorf("the numbers did not wrap: %d", seq)
		}
		near.mu.Unlock()
	}
}

func TestAnAttachmentThatHidesTheSizeIsGatheredToo(t *testing.T) {
	near, far := pair(t, testOptions(1), testOptions(2))
	in, payload := listen(far), bytes.Repeat([]byte("p"), 900_000)
	head, tail := put(payload, make([]byte, 200_000))
	must(t, near.Send(codec.Data, head, tail, Drop, false))
	if !bytes.Equal(next(t, in.payloads), payload) {
		t.Error("the payload changed")
	}
}

func TestAnOversizedMessageIsReportedAndNeverHeld(t *testing.T) {
	near, far := pair(t, testOptions(1), testOptions(2))
	far.memory.fast.used, far.memory.fast.whole = far.memory.fast.limit, 1 // any claim would wait for ever
	in := listen(far)
	must(t, send(near, codec.Data, make([]byte, 5<<20), Wait))
	must(t, send(near, codec.Data, []byte("after"), Wait))
	if first, second := next(t, in.payloads), next(t, in.payloads); first != nil || string(second) != "after" {
		t.Errorf("got %d bytes, then %q", len(first), second)
	}
}

func TestAMessageThatItsSenderAbandonsCostsOnlyItself(t *testing.T) {
	head, tail := put(make([]byte, 100), nil)
	whole := append(head, tail...)
	start := codec.Header{Kind: codec.Fragment, First: true, More: true}
	for name, then := range map[string]codec.Header{
		"marked":           {Kind: codec.Fragment, Seq: 1, Abandoned: true},
		"a number skipped": {Kind: codec.Fragment, Seq: 2},
	} {
		near, far := pair(t, testOptions(1), testOptions(2))
		in := listen(far)
		writeRaw(near, start, whole[:50])
		writeRaw(near, then, whole[50:])
		head, tail := put([]byte("next"), nil)
		writeRaw(near, codec.Header{Kind: codec.Frame, Seq: 3}, append(head, tail...))
		if got := next(t, in.payloads); string(got) != "next" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestBadInputEndsTheLinkAndSaysWhy(t *testing.T) {
	head, tail := put([]byte("payload"), nil)
	whole, frame := append(head, tail...), codec.Header{Kind: codec.Frame}
	for want, write := range map[string]func(*Link){
		"cut short": func(l *Link) { writeRaw(l, frame, whole[:len(whole)-1]) },
		"not agreed": func(l *Link) {
			_, _ = l.socket.plain.Write(appendWireBatch(nil, codec.Header{Kind: codec.Frame, Seq: 1 << 28}.Append(nil)))
		},
		"begins with": func(l *Link) { writeRaw(l, frame, []byte{0x11}) },
		"more than one": func(l *Link) {
			writeRaw(l, codec.Header{Kind: codec.Fragment, First: true}, append(whole, whole...))
		},
		"were agreed": func(l *Link) { writeRaw(l, frame, make([]byte, 5000)) },
	} {
		o := testOptions(2)
		o.WireBatchBytes = 4096
		near, far := pair(t, testOptions(1), o)
		in := listen(far)
		write(near)
		if err := next(t, in.ended); !errors.Is(err, ErrBroken) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAStaleNumberCostsOnlyWhatCameUnderIt(t *testing.T) {
	near, far := pair(t, testOptions(1), testOptions(2))
	in := listen(far)
	say := func(h codec.Header, payload string) {
		head, tail := put([]byte(payload), nil)
		writeRaw(near, h, append(head, tail...))
	}
	say(codec.Header{Kind: codec.Frame}, "first")
	say(codec.Header{Kind: codec.Frame}, "stale")
	say(codec.Header{Kind: codec.Fragment, First: true}, strings.Repeat("stale", 1000))
	say(codec.Header{Kind: codec.Frame, Seq: 1}, "second")
	if first, second := next(t, in.payloads), next(t, in.payloads); string(first) != "first" || string(second) != "second" || len(in.dropped) != 2 {
		t.Errorf("got %.10q and %.10q, and %d were dropped", first, second, len(in.dropped))
	}
}

func TestADiallerWithAPasswordRequiresThatItIsAccepted(t *testing.T) {
	o := testOptions(1)
	o.User, o.Password = "user", "secret"
	init := codec.Init{Answer: true, ID: []byte{9}, SeqWidth: 2, IDWidth: 2, WireBatchBytes: 65535, Password: true}
	for _, accepted := range []bool{true, false} {
		says := appendWireBatch(appendWireBatch(nil, init.Append(nil)), codec.Open{Answer: true, Password: accepted}.Append(nil))
		if _, err := Dial(&script{says: says}, o); (err == nil) != accepted {
			t.Errorf("accepted is %v: got %v", accepted, err)
		}
	}
}

func TestSilenceEndsALinkButIdlenessAndPushingBackDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := testOptions(1)
		o.Lease = time.Second
		near, far := pipedPair(t, o, testMemory())
		listen(near)
		in := &inbox{payloads: make(chan []byte), ended: make(chan error, 1)}
		go func() { in.ended <- far.Receive(in) }()
		must(t, send(near, codec.Data, []byte("held"), Wait))
		time.Sleep(3 * o.Lease) // the handler blocks
		next(t, in.payloads)
		select {
		case err := <-in.ended:
			t.Fatal(err)
		case <-time.After(time.Minute):
		}
		synctest.Wait()
		near.watch.ticker.Stop() // no keep-alive leaves
		if err := next(t, in.ended); !strings.Contains(err.Error(), "silent for 1s") {
			t.Error(err)
		}
	})
}

// beginLarge sends the start of a message of 1 MiB.
func beginLarge(l *Link, priority codec.Priority) {
	head, tail := put(make([]byte, 1<<20), nil)
	writeRaw(l, codec.Header{Kind: codec.Fragment, Channel: codec.Channel{Priority: priority}, First: true, More: true}, append(head, tail[:100]...))
}

// wantLargeToArrive returns how long a new link needs for a message of 1 MiB.
func wantLargeToArrive(t *testing.T, memory *Memory) time.Duration {
	began := time.Now()
	near, far := pipedPair(t, testOptions(1), memory)
	in := listen(far)
	must(t, send(near, codec.Data, make([]byte, 1<<20), Wait))
	if got := next(t, in.payloads); len(got) != 1<<20 {
		t.Errorf("got %d bytes", len(got))
	}
	return time.Since(began)
}

func TestLinksThatStallInMidMessageDoNotKeepMemoryFromAnother(t *testing.T) {
	// Twelve have announced more than both lanes hold, and sent next to nothing. Sixty cannot even pay their deposits.
	for count, wantDrops := range map[int]bool{12: false, 60: true} {
		synctest.Test(t, func(t *testing.T) {
			memory, dropped := NewMemory(3<<20, 5<<20, 8<<20), make(chan struct{}, 64)
			for range count {
				near, far := pipedPair(t, testOptions(1), memory)
				go func() { _ = far.Receive(&inbox{dropped: dropped, holdsUpTo: 2 << 20}) }()
				beginLarge(near, codec.Data)
			}
			waited := wantLargeToArrive(t, memory)
			memory.mu.Lock()
			defer memory.mu.Unlock()
			if used := memory.fast.used + memory.slow.used; used > 8<<20 || waited > time.Duration(count)*slowAfter/2 || len(dropped) > 0 != wantDrops {
				t.Errorf("beside %d, it waited for %v, %d bytes are held, and %d messages were dropped", count, waited, used, len(dropped))
			}
		})
	}
}

func TestOneLinkThatStallsOnEveryPriorityDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := testMemory()
		near, far := pipedPair(t, testOptions(1), memory)
		in := listen(far)
		go func() {
			for priority := range codec.Priority(codec.Priorities) {
				beginLarge(near, priority)
			}
		}()
		synctest.Wait()
		if waited := wantLargeToArrive(t, memory); waited > 0 || len(in.dropped) != codec.Priorities-2 {
			t.Errorf("the other link waited for %v, and %d messages were dropped", waited, len(in.dropped))
		}
	})
}

func TestWhatIsForcedOnALinkThatDoesNotReadHasABound(t *testing.T) {
	for shared, limit := range map[int]int{8 << 20: queueBytesForced, 0: floorBytes} {
		synctest.Test(t, func(t *testing.T) {
			_, deaf := pipedPair(t, testOptions(1), NewMemory(0, 0, shared))
			sent := 0
			for ; send(deaf, codec.Control, make([]byte, 1001), Force) == nil; sent += 1001 {
				if sent > 2*queueBytesForced {
					t.Fatal("it is never closed")
				}
			}
			if want := limit + overdraftBytes; sent < want*9/10 || sent > want+2000 {
				t.Errorf("with %d bytes to share, it was closed after %d", shared, sent)
			}
		})
	}
}

func TestAFullQueueDropsOnlyItsOwnPriorityAndGivesItsMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := pipedPair(t, testOptions(1), testMemory()) // nobody reads
		var err error
		for sent := 0; err == nil && sent < 20_000; sent++ {
			err = send(near, codec.DataLow, make([]byte, 1000), Drop)
		}
		if !errors.Is(err, ErrFull) {
			t.Fatalf("got %v", err)
		}
		must(t, send(near, codec.InteractiveHigh, []byte("ack"), Drop))
		blocked := make(chan error)
		go func() { blocked <- send(near, codec.DataLow, make([]byte, 1<<20), Wait) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if near.Close(ctx) {
			t.Error("Close says that all was sent")
		}
		if err := next(t, blocked); !errors.Is(err, ErrClosed) {
			t.Errorf("the blocked send got %v", err)
		}
		if queued := near.memory.queuedBytes.Load(); queued != 0 {
			t.Errorf("%d bytes are still counted", queued)
		}
	})
}

func TestBuffersAreAtMostAQuarterTooLarge(t *testing.T) {
	for size := bufferBytesMin; size < 1<<30; size += size/7 + 1 {
		pool, rounded := sizeClass(size)
		if again, same := sizeClass(rounded); rounded < size || rounded > size+size/4 || again != pool || same != rounded {
			t.Fatalf("%d bytes get %d", size, rounded)
		}
	}
}

// A script is a connection that says what it is given, and echoes the cookie where it finds cookieMark.
type script struct {
	net.Conn
	says   []byte
	cookie []byte
}

var cookieMark = []byte("COOKIE!!")

func (s *script) Read(into []byte) (int, error) {
	if s.cookie != nil {
		s.says = bytes.Replace(s.says, cookieMark, s.cookie, 1)
	}
	upTo := len(s.says)
	if at := bytes.Index(s.says, cookieMark); at > 0 {
		upTo = at
	}
	n := copy(into, s.says[:upTo])
	s.says = s.says[n:]
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (s *script) Write(batch []byte) (int, error) {
	if init, err := codec.ParseInit(batch[codec.LengthBytes:], true); err == nil {
		s.cookie = bytes.Clone(init.Cookie)
	}
	return len(batch), nil
}
func (*script) Close() error                     { return nil }
func (*script) RemoteAddr() net.Addr             { return &net.UnixAddr{} }
func (*script) SetReadDeadline(time.Time) error  { return nil }
func (*script) SetWriteDeadline(time.Time) error { return nil }

type discard struct{}

func (discard) Handle(*codec.Message, bool) error     { return nil }
func (discard) Holds(_ *codec.Message, size int) bool { return size < 1<<16 }
func (discard) Dropped(string)                        {}

func scriptFor(answer, password bool) []byte {
	init := codec.Init{Answer: answer, Role: codec.Client, ID: []byte{9}, SeqWidth: 2, IDWidth: 2, WireBatchBytes: 65535, Priorities: true, Markers: true, Password: password}
	open := codec.Open{Answer: answer, Lease: patience, Cookie: cookieMark, Password: password, User: []byte("user"), Proof: make([]byte, 32)}
	head, tail := put(make([]byte, 40), nil)
	first := append(codec.Header{Kind: codec.Fragment, First: true, More: true}.Append(nil), head...)
	last := append(codec.Header{Kind: codec.Fragment, Seq: 1}.Append(nil), tail...)
	frame := append(append(codec.Header{Kind: codec.Frame, Seq: 2}.Append(nil), head...), tail...)
	var says []byte
	for _, batch := range [][]byte{init.Append(nil), open.Append(nil), first, last, frame} {
		says = appendWireBatch(says, batch)
	}
	return says
}

func TestTheFuzzersSeedsGetThroughTheHandshake(t *testing.T) {
	for answer, open := range map[bool]func(net.Conn, Options) (*Link, error){false: Accept, true: Dial} {
		l, err := open(&script{says: scriptFor(answer, false)}, testOptions(1))
		must(t, err)
		l.Start(testMemory())
		if in := listen(l); len(next(t, in.payloads))+len(next(t, in.payloads)) != 80 {
			t.Error("the two puts did not come")
		}
	}
}

// No stream of bytes may crash either side, get in without the password, or keep memory once it has ended.
func FuzzHandshake(f *testing.F) {
	for _, dial := range []bool{false, true} {
		f.Add(scriptFor(dial, false), dial, false)
		f.Add(scriptFor(dial, true), dial, true)
	}
	f.Fuzz(func(t *testing.T, says []byte, dial, password bool) {
		o, open := testOptions(1), Accept
		if password {
			o.User, o.Password, o.Passwords = "user", "secret", map[string]string{"user": "secret"}
		}
		if dial {
			open = Dial
		}
		l, err := open(&script{says: says}, o)
		if err != nil {
			return
		}
		l.Start(testMemory())
		_ = l.Receive(discard{})
		if password && !dial {
			t.Fatal("it got in without the password")
		}
		if held := l.memory.fast.used + l.memory.slow.used; held != 0 {
			t.Fatalf("%d bytes are still held", held)
		}
	})
}
