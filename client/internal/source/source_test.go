// Each source alone, between a scripted session and a sink that only counts.

package source

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/reach"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// A rig is the session and the sink of one source.
type rig struct {
	reach.Session
	hub *Hub

	push     func(zen.Sample)
	puts     []string
	requests []string          // requests has the parameters of each get.
	open     []func(zen.Reply) // open has a function for each Ask, which answers and ends it.
	replies  []zen.Reply       // replies answer every Get.
	room     int
	got      []uint64
	held     int    // held counts the chunks that have come and have not been collected.
	onAsk    func() // onAsk, if set, runs at the end of each Ask.
}

var demand = Demand{BatchChunks: 256, BufferBytes: 32 << 20, Horizon: time.Second, RoomBytes: new(int64(math.MaxInt64))}

func newRig(kind func(*Hub) Source) (*rig, Source) {
	r := &rig{room: 1000}
	r.hub = &Hub{ID: "a", Session: r, Sink: r, Log: slog.New(slog.DiscardHandler)}
	r.hub.Runs = []*reach.Sighting{{Identity: reach.Identity{Hub: "a", Ring: "ring"}, Status: wire.Status{PendingChunks: 1}}}
	source := kind(r.hub)
	source.Surveyed(r.hub.Runs[0], nil)
	return r, source
}

func (r *rig) Subscribe(_ string, handle func(zen.Sample)) (*zen.Declaration, error) {
	r.push = handle
	return &zen.Declaration{Close: func() { r.push = nil }}, nil
}

func (r *rig) Put(key, _, _ []byte, _ zen.QoS) error {
	r.puts = append(r.puts, string(key))
	return nil
}

func (r *rig) Ask(request zen.Request, handle func(zen.Reply), done func()) error {
	r.requests = append(r.requests, request.Parameters)
	r.open = append(r.open, func(reply zen.Reply) {
		handle(reply)
		done()
	})
	if r.onAsk != nil {
		r.onAsk()
	}
	return nil
}

func (r *rig) Get(_ context.Context, request zen.Request, handle func(zen.Reply)) error {
	r.requests = append(r.requests, request.Parameters)
	for _, reply := range r.replies {
		handle(reply)
	}
	return nil
}

func (r *rig) Offer(chunk Chunk) bool {
	fits := len(r.got) < r.room
	if fits {
		r.Add(chunk)
	}
	return fits
}

func (r *rig) Add(chunk Chunk) { r.got, r.held = append(r.got, chunk.Seq), r.held+1 }
func (r *rig) Holds() bool     { return r.held > 0 }
func (r *rig) Ended(bool)      {}

// answerTakes gives each open take this many chunks, of this size.
func (r *rig) answerTakes(count, size int) {
	answer := []byte(wire.NothingTaken)
	for range count {
		answer = wire.AppendTaken(answer, Chunk{Payload: make([]byte, size)})
	}
	for _, end := range r.open {
		end(zen.Reply{Key: wire.TakeKey("a"), Payload: answer})
	}
	r.open, r.requests = nil, nil
}

func delivery(seq uint64) zen.Reply {
	return zen.Reply{Key: string(wire.AppendDeliveryKey(nil, "a", wire.ID{})), Payload: []byte("x"), Attachment: wire.AppendAttachment(nil, seq, 0)}
}

func TestAPushAsksOnceAgainForWhatOverflowedWhenTheHandlerIsIdle(t *testing.T) {
	r, push := newRig(Push)
	r.room = 1
	for seq := range uint64(3) {
		d := delivery(seq + 1)
		r.push(zen.Sample{Key: []byte(d.Key), Payload: d.Payload, Attachment: d.Attachment})
	}
	for i, step := range []struct {
		handling bool
		replays  int
	}{{true, 1}, {false, 2}, {false, 2}} {
		push.Fetch(t.Context(), Demand{Handling: step.handling})
		if len(r.puts) != step.replays {
			t.Errorf("step %d: put on %q", i, r.puts)
		}
	}
	if push.Close(); r.push != nil {
		t.Error("it still subscribes")
	}
}

func TestTakesGrowWhileTheyAreQuickAndShrinkWhenSlowOrEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, taker := newRig(Take)
		d := demand
		d.Pace = Pace{chunks: 40}
		for _, step := range []struct {
			open   int
			asks   string
			takes  time.Duration
			chunks int
		}{
			{4, "limit=10;bytes=8192;wait_ms=500", 0, 1},
			{4, "limit=10;bytes=16080;wait_ms=500", 30 * time.Second, 1},
			{4, "limit=10;bytes=11364;wait_ms=500", 0, 0},
			{1, "limit=10;bytes=11364;wait_ms=500", 0, 0},
		} {
			taker.Fetch(t.Context(), d)
			taker.Fetch(t.Context(), d) // adds none to those that are open
			if !slices.Equal(r.requests, slices.Repeat([]string{step.asks}, step.open)) || !taker.Waiting() {
				t.Fatalf("at %+v, it asked for %q", step, r.requests)
			}
			time.Sleep(step.takes)
			r.answerTakes(step.chunks, 8000)
			r.held = 0
		}
		if len(r.got) != 8 || taker.Waiting() {
			t.Errorf("%d chunks came", len(r.got))
		}
	})
}

func TestAnAnswerThatComesAtOnceDrawsNoMoreTakesThanWerePlanned(t *testing.T) {
	for _, worker := range []struct {
		pace Pace
		// first is how many chunks one Fetch brings, and second how many have come after another, with none collected.
		first, second int
	}{
		{Pace{}, 1, 1},
		{Pace{chunks: 1, overhead: time.Minute}, 1, 1},
		{Pace{chunks: 2, overhead: time.Millisecond}, 2, 4},
	} {
		r, taker := newRig(Take)
		r.onAsk = func() { r.answerTakes(min(1, 100-len(r.got)), 100) }
		d := demand
		d.Pace = worker.pace
		taker.Fetch(t.Context(), d)
		first := len(r.got)
		taker.Fetch(t.Context(), d)
		if first != worker.first || len(r.got) != worker.second {
			t.Errorf("%+v: leased %d, then %d", worker, first, len(r.got))
		}
	}
}

func TestAPullGoesOnFromWhatFittedAndStartsOverWithANewRun(t *testing.T) {
	r, puller := newRig(Pull)
	run := r.hub.Runs[0]
	r.room, r.replies = 1, []zen.Reply{delivery(4), delivery(9), {Key: wire.PullEndKey("a"), Payload: []byte(`{"ring_id":"ring","count":2}`)}}
	puller.Fetch(t.Context(), demand)
	if drained, _ := puller.Drained(run); drained {
		t.Error("it is drained, with a chunk that did not fit")
	}
	r.room, r.replies = 2, []zen.Reply{delivery(9), {Key: wire.PullEndKey("a"), Payload: []byte(`{"ring_id":"ring","count":1}`)}}
	puller.Fetch(t.Context(), demand)
	puller.Fetch(t.Context(), demand) // nothing is due until the next status
	if drained, err := puller.Drained(run); !drained || err != nil || !slices.Equal(r.got, []uint64{4, 9}) {
		t.Errorf("drained is %v, %v, with %v", drained, err, r.got)
	}
	puller.Surveyed(run, nil)
	puller.Fetch(t.Context(), demand)
	if want := []string{"after=0;limit=256", "after=8;limit=256", "after=0;limit=256"}; !slices.Equal(r.requests, want) {
		t.Errorf("it asked for %q", r.requests)
	}
}

func TestASharedConsumerAsksForWhatItsHandlerCanDoSoon(t *testing.T) {
	for _, handler := range []struct {
		perCall, perChunk time.Duration
		least, most       int
		asksAhead         bool
	}{
		{0, time.Microsecond, 4096, 200_000, true},
		{0, 10 * time.Millisecond, 5, 20, true},
		{0, time.Second, 1, 2, false},
		{0, 10 * time.Second, 1, 1, false},
		{time.Second, time.Microsecond, 1024, 4096, false},
	} {
		var p Pace
		for range 30 {
			inHand := min(p.wanted(), 2048)
			p.Note(inHand, handler.perCall+time.Duration(inHand)*handler.perChunk)
		}
		if p.wanted() < handler.least || p.wanted() > handler.most || p.asksAhead() != handler.asksAhead {
			t.Errorf("%+v: got %+v", handler, p)
		}
	}
}
