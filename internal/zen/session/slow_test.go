// Slow and metered links, between real sessions and in synctest's time. What only the kernel can show is in e2e.

package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/config"
)

// A world is nodes that dial each other by name, over wires.
type world struct {
	t *testing.T
	// file keeps a node from listening.
	file string

	mu    sync.Mutex
	wires map[string]*wire
}

// A wire leads to a node. It has the same speed in each direction, or none if that is 0.
type wire struct {
	to             *node
	bytesPerSecond int
	// bufferBytes is what it takes from a sender in one go, as a proxy does.
	bufferBytes int
	up, down    atomic.Int64
	dials       atomic.Int64
	refuses     atomic.Bool

	mu sync.Mutex
	// ends are the diallers' ends of its connections.
	ends []net.Conn
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	file := testcert.File(t, "{listen: {endpoints: []}}")
	realLookUp, realDial := lookUp, dialAddress
	defer func() { lookUp, dialAddress = realLookUp, realDial }()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, file: file, wires: map[string]*wire{}}
		lookUp = func(_ context.Context, name string) ([]string, error) { return strings.Split(name, "+"), nil }
		dialAddress = w.dial
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the wires to empty
		test(t, w)
	})
}

func (w *world) dial(ctx context.Context, _, address string) (net.Conn, error) {
	w.mu.Lock()
	to := w.wires[strings.TrimSuffix(address, ":1")]
	w.mu.Unlock()
	if to == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if to.dials.Add(1); to.refuses.Load() {
		return nil, syscall.ECONNREFUSED
	}
	near, in := net.Pipe()
	out, far := net.Pipe()
	to.mu.Lock()
	defer to.mu.Unlock()
	to.ends = append(to.ends, near)
	go to.carry(out, in, &to.up)
	go to.carry(in, out, &to.down)
	go to.to.greet(far, config.Endpoint{})
	w.t.Cleanup(func() { _ = out.Close() })
	return near, nil
}

// carry tells the far side nothing when the near one closes, like a link that goes dark.
func (w *wire) carry(to, from net.Conn, count *atomic.Int64) {
	step := 1 << 20
	if w.bytesPerSecond > 0 {
		step = w.bytesPerSecond / 10
	}
	for buffer := make([]byte, max(step, w.bufferBytes)); ; {
		n, err := from.Read(buffer)
		// A proxy reads on until its buffer is full.
		for err == nil && n < w.bufferBytes {
			_ = from.SetReadDeadline(time.Now().Add(time.Millisecond))
			more, late := from.Read(buffer[n:])
			_ = from.SetReadDeadline(time.Time{})
			if n += more; late != nil {
				break
			}
		}
		for piece := range slices.Chunk(buffer[:n], step) {
			if w.bytesPerSecond > 0 {
				time.Sleep(time.Duration(len(piece)) * time.Second / time.Duration(w.bytesPerSecond))
			}
			count.Add(int64(len(piece)))
			if _, err = to.Write(piece); err != nil {
				break
			}
		}
		if err != nil {
			return
		}
	}
}

// cut ends its connections for the diallers alone.
func (w *wire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, end := range w.ends {
		_ = end.Close()
	}
}

// lay returns the endpoint of a new wire.
func (w *world) lay(to *wire) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := fmt.Sprint("wire", len(w.wires))
	w.wires[name] = to
	return []string{"tcp/" + name + ":1"}
}

func (w *world) hub(o api.Options) *node {
	o.Hub, o.File = true, w.file
	return open(w.t, o)
}

func (w *world) client(over *wire) *node {
	return open(w.t, api.Options{Mode: "client", Connect: w.lay(over)})
}

// hear returns the sizes of the puts on key, once all nodes know of the subscriber.
func (n *node) hear(key string) chan int {
	sizes := make(chan int, 1024)
	must(n.Subscribe(key, func(s api.Sample) { sizes <- len(s.Payload) }))
	time.Sleep(time.Second)
	return sizes
}

func (n *node) putLarge(key string) {
	_ = n.Put([]byte(key), make([]byte, 1<<20), nil, api.QoS{Block: true})
}

// ask returns the replies to an urgent get, and the time until its end.
func (n *node) ask(key string, timeout time.Duration) (replies []api.Reply, took time.Duration) {
	began := time.Now()
	_ = n.Get(n.t.Context(), api.Request{Key: key, Priority: api.Urgent, Timeout: timeout}, func(r api.Reply) { replies = append(replies, r) })
	return replies, time.Since(began)
}

func (n *node) serveLarge(key string, left func(bool)) {
	must(n.Serve(key, func(q api.Query) {
		asker := q.Keep()
		go func() {
			_ = asker.Reply([]byte(key), make([]byte, 1<<20), nil)
			asker.FinishThen(left)
		}()
	}))
	time.Sleep(time.Second)
}

func wantNoTrouble(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		if got := n.Network(); got.BrokenLinks+got.UnsentMessages+got.WastedBytes > 0 {
			t.Errorf("%+v, and the log is:\n%s", got, &n.log)
		}
	}
}

func TestAMebibyteCrossesTheSlowestLinkOnceAndIsOvertakenByAnUrgentGet(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hub := w.hub(api.Options{})
		slow := &wire{to: hub, bytesPerSecond: 2000}
		client := w.client(slow)
		up, down := hub.hear("up"), client.hear("down")
		go client.putLarge("up")
		go hub.putLarge("down")
		time.Sleep(time.Minute)
		if replies, took := client.ask("ping", 0); len(replies) != 1 || replies[0].IsError || took > 4*time.Second {
			t.Errorf("%d replies, in %v", len(replies), took)
		}
		if <-up != 1<<20 || <-down != 1<<20 || slow.up.Load()+slow.down.Load() > 2<<20*101/100 {
			t.Errorf("%d and %d bytes have crossed", slow.up.Load(), slow.down.Load())
		}
		wantNoTrouble(t, hub, client)
	})
}

func TestAProxyThatTakesBytesInRareBurstsDoesNotMakeAReaderLookDeaf(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hub := w.hub(api.Options{})
		client := w.client(&wire{to: hub, bytesPerSecond: 8000, bufferBytes: 256 << 10})
		down := client.hear("down")
		hub.putLarge("down")
		if wantNoTrouble(t, hub, client); !t.Failed() {
			<-down
		}
	})
}

func TestAHandshakeHasTheTimeThatItsBytesNeed(t *testing.T) {
	file := testcert.File(t, "{transport: {unicast: {open_timeout: 20}}}")
	inWorld(t, func(t *testing.T, w *world) {
		hub := w.hub(api.Options{})
		for speed, want := range map[int]bool{2000: true, 200: false} {
			s, err := Open(api.Options{Mode: "client", File: file, Connect: w.lay(&wire{to: hub, bytesPerSecond: speed})})
			if (err == nil) != want {
				t.Errorf("at %d bytes a second: %v", speed, err)
			}
			if err == nil {
				_ = s.Close()
			}
		}
	})
}

func TestSlowSendersAllMoveAtOnceAndMoreOfThemTakeTurns(t *testing.T) {
	for count, limit := range map[int]time.Duration{40: 30 * time.Second, 60: 60 * time.Second} {
		inWorld(t, func(t *testing.T, w *world) {
			hub := w.hub(api.Options{})
			heard := hub.hear("up")
			var senders []*node
			for range count {
				senders = append(senders, w.client(&wire{to: hub, bytesPerSecond: 40_000}))
			}
			began, payload := time.Now(), make([]byte, 1<<20)
			for _, sender := range senders {
				go func() { _ = sender.Put([]byte("up"), payload, nil, api.QoS{Block: true}) }()
			}
			time.Sleep(20 * time.Second)
			w.client(&wire{to: hub}).putLarge("up")
			if synctest.Wait(); len(heard) != 1 {
				t.Error("a fast link waited for the slow ones")
			}
			time.Sleep(limit - time.Since(began))
			if len(heard) != count+1 {
				t.Errorf("%d of %d came", len(heard)-1, count)
			}
			wantNoTrouble(t, append(senders, hub)...)
		})
	}
}

func TestWhatIsRelayedToASlowLinkDoesNotHoldUpItsSource(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		router := w.hub(api.Options{Mode: "router"})
		fast, slow := w.client(&wire{to: router}), w.client(&wire{to: router, bytesPerSecond: 8000})
		heard, replied := slow.hear("down"), make(chan int, 1)
		fast.serveLarge("large", func(bool) {})
		fast.putLarge("down")
		must(0, slow.Ask(api.Request{Key: "large", Timeout: time.Hour}, func(r api.Reply) { replied <- len(r.Payload) }, func() {}))
		time.Sleep(time.Second)
		if _, took := fast.ask("nobody", 0); took > 0 {
			t.Errorf("the source's next get took %v", took)
		}
		if <-heard != 1<<20 || <-replied != 1<<20 {
			t.Error("they did not come whole")
		}
		wantNoTrouble(t, router, fast, slow)
	})
}

func TestAGetOutlivesItsTimeWhileItsReplyArrivesAndTheAnswererLearnsWhenItHasLeft(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		hub, left := w.hub(api.Options{}), make(chan bool, 1)
		slow := &wire{to: hub, bytesPerSecond: 8000}
		client := w.client(slow)
		hub.serveLarge("large", func(ok bool) { left <- ok })
		time.AfterFunc(2*time.Minute, func() {
			if len(left) > 0 {
				t.Error("the reply has left before it could")
			}
		})
		if replies, _ := client.ask("large", 0); len(replies) != 1 || replies[0].IsError || !<-left {
			t.Errorf("%d replies", len(replies))
		}

		time.AfterFunc(time.Minute, slow.cut)
		client.ask("large", 0)
		if <-left {
			t.Error("a reply that was cut short has left")
		}
		synctest.Wait()
		for _, n := range []*node{hub, client} {
			if got := n.Network().WastedBytes; got < 470_000 || got > 490_000 || n.logged("mid-message") != 1 {
				t.Errorf("%d bytes were wasted, and the log is:\n%s", got, &n.log)
			}
		}
	})
}

func TestARelayedGetEndsWithItsAskersLink(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		router := w.hub(api.Options{Mode: "router"})
		server, asker := w.client(&wire{to: router}), w.client(&wire{to: router})
		must(server.Serve("wait", func(q api.Query) { q.Keep() }))
		synctest.Wait()
		must(0, asker.Ask(api.Request{Key: "wait", Timeout: time.Hour}, func(api.Reply) {}, func() {}))
		time.Sleep(20 * time.Minute)
		before := router.relayedGets.Load()
		_ = asker.Close()
		if synctest.Wait(); before != 1 || router.relayedGets.Load() != 0 {
			t.Errorf("%d were open, and %d are", before, router.relayedGets.Load())
		}
	})
}

func TestOnlyWhatIsForOthersGoesOnTheUplink(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		router := w.hub(api.Options{Mode: "router"})
		uplink := &wire{to: router}
		hub := w.hub(api.Options{Own: "own/**", Connect: w.lay(uplink)})
		sender, payload := w.client(&wire{to: hub}), make([]byte, 1000)
		var local []bool
		must(hub.Subscribe("own/in", func(s api.Sample) { local = append(local, s.Local) }))
		must(hub.Serve("own/in", func(api.Query) {}))
		must(hub.WatchSubscribers("frame", func(bool) {}))
		hub.hear("shared")
		answers := sender.hear("answer")
		put := func(from *node, key string, qos api.QoS) func() {
			return func() { _ = from.Put([]byte(key), payload, nil, qos) }
		}
		for _, c := range []struct {
			name   string
			do     func()
			goesUp bool
		}{
			{"a put for this hub", put(sender, "own/in", api.QoS{}), false},
			{"a get for this hub", func() { _ = sender.Get(t.Context(), api.Request{Key: "own/in", Payload: payload}, nil) }, false},
			{"a local answer", put(hub, "answer", api.QoS{Local: true}), false},
			{"a frame for nobody", put(hub, "frame", api.QoS{OnlyToSubscribers: true}), false},
			{"a frame for somebody", func() { router.hear("frame"); put(hub, "frame", api.QoS{OnlyToSubscribers: true})() }, true},
			{"the shared key", put(sender, "shared", api.QoS{}), true},
			{"another hub's key", put(sender, "other/in", api.QoS{}), true},
			{"a put from beyond", put(router, "own/in", api.QoS{}), false},
		} {
			before := uplink.up.Load()
			c.do()
			if synctest.Wait(); uplink.up.Load()-before >= 1000 != c.goesUp {
				t.Errorf("%s: %d bytes went up", c.name, uplink.up.Load()-before)
			}
		}
		if !slices.Equal(local, []bool{true, false}) || len(answers) != 1 {
			t.Errorf("the puts were local: %v, and %d answers came", local, len(answers))
		}
	})
}

func TestTheCapHoldsForAllUplinksTogetherAndTheBillAgrees(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := &wire{to: w.hub(api.Options{Mode: "router"})}, &wire{to: w.hub(api.Options{Mode: "router"})}
		hub := w.hub(api.Options{UplinkBytesPerSecond: 10_000, Connect: append(w.lay(a), w.lay(b)...)})
		heard := b.to.hear("up")
		go hub.putLarge("up")
		go hub.putLarge("up")
		time.Sleep(time.Minute)
		if sent := a.up.Load() + b.up.Load(); sent < 590_000 || sent > 610_000 {
			t.Errorf("%d bytes in a minute", sent)
		}
		if replies, took := a.to.ask("ping", 0); len(replies) != 1 || took > time.Second {
			t.Errorf("%d replies, in %v", len(replies), took)
		}
		<-heard
		<-heard
		time.Sleep(10 * time.Minute) // the other uplink may be far behind
		got := hub.Network()
		if in, out := a.down.Load()+b.down.Load()-int64(got.UplinkInBytes), a.up.Load()+b.up.Load()-int64(got.UplinkOutBytes); min(in, out) < 0 || max(in, out) > 20 {
			t.Errorf("%d and %d bytes are not on the bill", in, out)
		}
	})
}

func TestAnIdleLinkCarriesOnlyKeepAlivesAtThePaceOfTheDiallersLease(t *testing.T) {
	for lease, want := range map[time.Duration]int64{0: 2 * 3 * 240, 2 * time.Minute: 2 * 3 * 20} {
		inWorld(t, func(t *testing.T, w *world) {
			uplink := &wire{to: w.hub(api.Options{Mode: "router", Lease: 2 * time.Minute})}
			w.hub(api.Options{Lease: lease, Connect: w.lay(uplink)})
			time.Sleep(time.Second)
			before := uplink.up.Load() + uplink.down.Load()
			time.Sleep(10 * time.Minute)
			if got := uplink.up.Load() + uplink.down.Load() - before; got != want {
				t.Errorf("with a lease of %v, %d bytes in 10 minutes", lease, got)
			}
		})
	}
}

func TestAHubIsBackAtOnceThoughItsRouterBelievesInTheOldLink(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		router := w.hub(api.Options{Mode: "router", Lease: 2 * time.Minute})
		uplink, opened := &wire{to: router}, make(chan struct{}, 8)
		hub := w.hub(api.Options{Lease: 2 * time.Minute, Connect: w.lay(uplink), OnUplink: func() { opened <- struct{}{} }})
		worker, changes := w.client(&wire{to: router}), make(chan string, 8)
		must(worker.WatchQueryables("here/*", func(key string, present bool) { changes <- fmt.Sprint(key, " ", present) }))
		first := must(hub.Serve("here/1", func(api.Query) {}))
		time.Sleep(time.Minute)
		uplink.cut()
		first.Close()
		must(hub.Serve("here/2", func(api.Query) {}))
		time.Sleep(time.Second)
		if len(opened) != 2 || len(changes) != 2 || router.Network().RefusedLinks != 0 {
			t.Fatalf("it is not back, and the log is:\n%s", &hub.log)
		}
		if got := []string{<-changes, <-changes, <-changes}; !slices.Equal(got, []string{"here/1 true", "here/2 true", "here/1 false"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestDiallingIsQuickInAShortOutageAndFrugalInALongOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		uplink := &wire{to: w.hub(api.Options{Mode: "router"})}
		hub := w.hub(api.Options{Connect: w.lay(uplink)})
		for outage, limit := range map[time.Duration]time.Duration{time.Minute: 2100 * time.Millisecond, day: time.Minute} {
			time.Sleep(time.Minute)
			before := uplink.dials.Load()
			uplink.refuses.Store(true)
			uplink.cut()
			time.Sleep(outage)
			uplink.refuses.Store(false)
			time.Sleep(limit)
			if cost := (uplink.dials.Load() - before) * unansweredBytes; !hub.Network().Uplinks[0].Up || cost > dailyDialBytes*11/10 {
				t.Errorf("after %v: %+v, at a cost of %d bytes", outage, hub.Network().Uplinks, cost)
			}
		}
		if hub.logged("dialling_mb_a_day=1.0") == 0 {
			t.Error("the log does not tell the cost")
		}
	})
}

func TestTheSecondAddressIsTriedWhileTheFirstDropsPackets(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.lay(&wire{to: w.hub(api.Options{})})
		began := time.Now()
		client := open(t, api.Options{Mode: "client", Connect: []string{"tcp/hole+wire0:1"}})
		if replies, _ := client.ask("ping", 0); len(replies) != 1 || time.Since(began) != addressDelay {
			t.Errorf("%d replies after %v", len(replies), time.Since(began))
		}
		if _, err := Open(api.Options{Mode: "client", Connect: []string{"tcp/hole+hole:1"}}); !errors.Is(err, api.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	})
}
