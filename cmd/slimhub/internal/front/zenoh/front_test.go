// What the built program cannot show. The keys themselves are tested in e2e.

package zenoh

import (
	"bytes"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"slimhub/cmd/slimhub/internal/front/report"
	"slimhub/hub"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// openIdle opens a front end on a hub that commits nothing, so that gets stay open.
func openIdle(t *testing.T) *Front {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	o := hub.DefaultOptions()
	o.Dir, o.CapacityBytes, o.MaxChunkBytes, o.AckSlots, o.MinFreeBytes, o.Log = t.TempDir(), 8<<20, 1<<10, 1024, 0, log
	h, err := hub.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	f, err := Open(h, &report.Reporter{Hub: h}, Options{HubID: "hub-a", Listen: []string{"tcp/" + hubproc.FreeAddress(t)}, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func connect(t *testing.T, f *Front) *zen.Session {
	t.Helper()
	session, err := zen.Open(zen.Options{Mode: "client", Connect: f.options.Listen})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestCheckNamesEveryMistakeByItsFlag(t *testing.T) {
	err := Check(Options{HubID: "sync", Mode: "client", FrameFormat: "xml", Listen: []string{"7447"}, Connect: []string{"tcp/"}, ZenohConfigFile: t.TempDir()})
	var flags []string
	for _, mistake := range err.(interface{ Unwrap() []error }).Unwrap() {
		if option, ok := errors.AsType[*hub.OptionError](mistake); ok {
			flags = append(flags, option.Option)
		}
	}
	if want := []string{"hub-id", "mode", "frame-format", "listen", "connect", "zenoh-config"}; !slices.Equal(flags, want) {
		t.Errorf("got %q, want %q", flags, want)
	}
}

func TestCheckNamesTheFlagWhenOnlyTheWholeIsWrong(t *testing.T) {
	wrong := map[string]Options{
		"listen":  {HubID: "a", Listen: []string{"tls/127.0.0.1:0"}}, // with no certificate
		"connect": {HubID: "a", Connect: []string{"tls/127.0.0.1:1#enable_mtls=true"}},
	}
	if zen.Engine == "go" {
		wrong["scouting"] = Options{HubID: "a", Scouting: true}
	}
	for flag, o := range wrong {
		err := Check(o)
		if option, ok := errors.AsType[*hub.OptionError](err); !ok || option.Option != flag {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestListeningWhereAnyoneMayConnectIsWarnedOf(t *testing.T) {
	for host, want := range map[string]bool{"127.0.0.1": false, "0.0.0.0": true} {
		var log bytes.Buffer
		o := Options{Listen: []string{"tcp/" + host + ":1"}, Log: slog.New(slog.NewTextHandler(&log, nil))}
		settings, err := zen.Check(o.session(1)) // opens no socket
		if err != nil {
			t.Fatal(err)
		}
		settings.Warnings = []string{"probably not meant"}
		logSettings(o, settings)
		if strings.Contains(log.String(), "no authentication") != want || !strings.Contains(log.String(), "probably not meant") {
			t.Errorf("listening on %s logs:\n%s", host, &log)
		}
	}
}

func TestGetsPastTheBoundAreBusyAndTheRestAreAnswered(t *testing.T) {
	f := openIdle(t)
	session := connect(t, f)
	var mu sync.Mutex
	answers := map[string]int{}
	await := func(answer string, count int) {
		hubproc.Eventually(t, "gets answered "+answer, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return answers[answer] == count
		})
	}
	ask := func(key string, payload []byte, count int) {
		for range count {
			if err := session.Ask(zen.Request{Key: key, Payload: payload, Timeout: hubproc.Patience}, func(r zen.Reply) {
				mu.Lock()
				defer mu.Unlock()
				answers[string(r.Payload)]++
			}, func() {}); err != nil {
				t.Fatal(err)
			}
		}
	}
	half := f.durable.commonPlaces / 2 // the hub stages this many of each kind
	ask("slim/hub-a/in/"+strings.Repeat("0", 32), []byte("chunk"), half)
	ask("slim/hub-a/consumed", bytes.Repeat([]byte{1}, wire.IDBytes), half+10)
	await("busy", 10)
	if err := f.hub.Close(); err != nil { // commits what is staged
		t.Fatal(err)
	}
	await("OK", half)
	await(`{"confirmed":0,"unknown":1}`, half)
}

func TestATakePastTheBoundIsBusy(t *testing.T) {
	f := openIdle(t)
	session := connect(t, f)
	take := func(want string) {
		t.Helper()
		var got string
		err := session.Get(t.Context(), zen.Request{Key: wire.TakeKey("hub-a")}, func(r zen.Reply) { got = string(r.Payload) })
		if err != nil || got != want {
			t.Errorf("a take is answered %q, %v; want %q", got, err, want)
		}
	}
	for range cap(f.takes.replies.open) {
		f.takes.replies.open <- struct{}{}
	}
	take(wire.ReasonBusy)
	for range cap(f.takes.replies.open) {
		<-f.takes.replies.open
	}
	take(wire.NothingTaken)
}

func TestALinkThatFillsAPoolKeepsOutNoOther(t *testing.T) {
	f := openIdle(t)
	// wait opens so many waits from a new link, and returns how many were refused.
	wait := func(count int) int {
		session, before := connect(t, f), f.waits.count()
		var busy atomic.Int32
		for range count {
			request := zen.Request{Key: wire.DueKey("hub-a"), Parameters: wire.Wait{For: wire.WaitMax}.String(), Timeout: wire.WaitMax}
			if err := session.Ask(request, func(r zen.Reply) {
				if string(r.Payload) == wire.ReasonBusy {
					busy.Add(1)
				}
			}, func() {}); err != nil {
				t.Fatal(err)
			}
		}
		hubproc.Eventually(t, "each wait to be open or refused", func() bool { return f.waits.count()-before+int(busy.Load()) == count })
		return int(busy.Load())
	}
	want := [3]int{1, 1, 0}
	if zen.Engine != "go" { // libzenohc does not say which link a get came by
		want = [3]int{1, openWaitsMax/8 + 1, 100}
	}
	if refused := [3]int{wait(openWaitsMax + 1), wait(openWaitsMax/8 + 1), wait(100)}; refused != want {
		t.Errorf("of two greedy links and a modest one, %v gets were refused, want %v", refused, want)
	}
}

// A fakeAsker hands each reply's payload to a function.
type fakeAsker func(payload []byte) error

func (a fakeAsker) Reply(_, payload, _ []byte) error { return a(payload) }
func (a fakeAsker) Refuse(reason string) error       { return a([]byte(reason)) }
func (fakeAsker) FinishThen(left func(bool))         { left(true) }
func (fakeAsker) Finish()                            {}
func (a fakeAsker) Keep() zen.Asker                  { return a }

// openHolding is openIdle with so many pending chunks of one byte.
func openHolding(t *testing.T, count int) *Front {
	f := openIdle(t)
	for n := range count {
		f.hub.Put(hub.ID{byte(n), byte(n >> 8)}, []byte("x"), f.acks)
	}
	if err := f.hub.Commit(); err != nil {
		t.Fatal(err)
	}
	return f
}

func takeBy(t *testing.T, f *Front, parameters string, asker fakeAsker) {
	if err := f.onTake(zen.Query{Parameters: []byte(parameters), Keeper: asker}); err != nil {
		t.Fatal(err)
	}
}

func TestAnAnswerThatCannotBeSentEndsItsLeaseAtOnce(t *testing.T) {
	f := openHolding(t, 3)
	answers := make(chan []byte)
	takeBy(t, f, "", func([]byte) error { return errors.New("the asker has gone") })
	takeBy(t, f, "wait_ms=5000", func(payload []byte) error {
		answers <- bytes.Clone(payload)
		return nil
	})
	if taken, err := wire.ParseTaken(<-answers); err != nil || taken.Len() == 0 {
		t.Errorf("the next take got %d chunks, %v", taken.Len(), err)
	}
}

func TestAnswersThatAreStuckHoldBoundedMemoryAndTheRestFollow(t *testing.T) {
	const fitting = sendingBytesMax/answerBytesMax + 1
	const takes = fitting + 10
	f := openHolding(t, takes)
	thaw := make(chan struct{})
	for range takes {
		takeBy(t, f, "limit=1;wait_ms=5000", func([]byte) error {
			<-thaw
			return nil
		})
	}
	hubproc.Eventually(t, "the memory to be used up", func() bool { return f.takes.sendingBytes.Load() >= sendingBytesMax })
	if s := f.status.Status(); s.InFlightChunks != fitting || s.WaitingTakes != takes-fitting {
		t.Errorf("%d answers are being sent and %d takes wait, want %d of %d", s.InFlightChunks, s.WaitingTakes, fitting, takes)
	}
	close(thaw)
	hubproc.Eventually(t, "every take to be answered", func() bool { return f.status.Status().InFlightChunks == takes })
}

func TestStuckRepliesGiveUpTheirPlacesInAPool(t *testing.T) {
	pool, thaw, answered := newReplyPool(1, 3, 8), make(chan struct{}), make(chan struct{})
	submit := func(send func()) {
		pool.reserve(zen.Query{})
		pool.submit(fakeAsker(nil), func() error {
			send()
			return nil
		})
	}
	for range 3 {
		submit(func() { <-thaw })
	}
	submit(func() { close(answered) })
	<-answered
	close(thaw)
	hubproc.Eventually(t, "every token to come back", func() bool {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		return len(pool.open)+len(pool.slow) == 0 && pool.idle == 1
	})
}

func TestTheAckQueueIsBoundedAndAllocatesNothingOnceWarm(t *testing.T) {
	q := newAckQueue(nil)
	taken := &answers{}
	sender, outcomes := &batchSender{queue: q}, make([]hub.Receipt, wire.BatchChunksMax)
	const receipts = 200
	round := func() {
		q.dropped.Store(0)
		for range queuedAcksMax + 10 {
			q.Answer(hub.Receipt{})
		}
		for range receipts {
			sender.AnswerBatch(outcomes)
		}
		taken = q.swap(taken)
	}
	round()
	if allocations := testing.AllocsPerRun(20, round); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
	kept := taken.receipts.Len()
	if len(taken.acks) != queuedAcksMax || kept == receipts || int(q.dropped.Load()) != 10+receipts-kept {
		t.Errorf("%d ACKs and %d receipts queued, %d counted as dropped", len(taken.acks), kept, q.dropped.Load())
	}
}
