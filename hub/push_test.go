package hub_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/testing/simhub"
)

const timeout = 30 * time.Second

func pushing(t *testing.T, windowChunks int, windowBytes int64) *simhub.Rig {
	r := simulated(t)
	r.Options.WindowChunks, r.Options.WindowBytes = windowChunks, windowBytes
	r.Open().SetConsumer(true)
	return r
}

func TestTheWindowBoundsChunksAndBytesButLetsOneOut(t *testing.T) {
	r := pushing(t, 4, 1000)
	r.Send(100, numbers(1, 5)...)
	r.Send(2000, 6)
	r.Send(100, 7)
	r.Expect("by count", r.Pushed(), 1, 2, 3, 4)
	r.Settle(2, 3)
	r.Expect("by bytes", r.Pushed(), 5)
	r.Settle(1, 4, 5)
	r.Expect("one larger than the window", r.Pushed(), 6)
	if got := r.Status().InFlightChunks; got != 1 {
		t.Errorf("%d in flight", got)
	}
}

func TestDeliveryStartsOverForANewConsumerAndOnReplay(t *testing.T) {
	r := pushing(t, 8, 1<<20)
	r.Send(100, 1, 2, 3)
	r.Expect("first", r.Pushed(), 1, 2, 3)
	r.Settle(2)
	r.SetConsumer(true)
	r.Expect("for the same consumer", r.Pushed())
	r.SetConsumer(false)
	r.Send(100, 4)
	r.Expect("for nobody", r.Pushed())
	r.SetConsumer(true)
	r.Expect("for a new one", r.Pushed(), 1, 3, 4)
	r.Replay()
	r.Expect("on replay", r.Pushed(), 1, 3, 4)
}

func TestAnUnconfirmedChunkComesAgainWithBackoff(t *testing.T) {
	r := pushing(t, 8, 1<<20)
	r.Send(100, 1)
	var at []int
	for period := range 30 {
		if r.Pushed() != nil {
			at = append(at, period)
		}
		r.Pass(timeout)
	}
	r.Expect("periods of delivery", at, 0, 1, 3, 7, 15, 23)
}

func TestChunksThatNobodyConfirmsDoNotStarveTheRest(t *testing.T) {
	r := pushing(t, 8, 1<<20)
	r.Send(10, numbers(1, 40)...)
	var seen []int
	for range 8 {
		seen = append(seen, r.Pushed()...)
		r.Pass(timeout)
	}
	repeats := len(seen) - 40
	slices.Sort(seen)
	if !slices.Equal(slices.Compact(seen), numbers(1, 40)) || repeats < 8 {
		t.Fatalf("delivered %v, with %d repeats", seen, repeats)
	}
	r.Pushed()
	r.Send(10, 41, 42, 43, 44)
	r.Expect("fresh chunks behind forty stragglers", r.Pushed(), 41, 42, 43, 44)
}

func TestASlowLinkGetsNoRepeats(t *testing.T) {
	r := pushing(t, 16, 1<<20)
	r.Send(100, numbers(1, 16)...)
	r.Pushed()
	for n := 1; n <= 16; n++ {
		r.Pass(timeout - time.Second)
		r.Expect("while earlier chunks are still being confirmed", r.Pushed())
		r.Settle(n)
	}
}

func TestLateConfirmationsHoldBackFurtherRepeats(t *testing.T) {
	r := pushing(t, 4, 1<<20)
	r.Send(100, numbers(1, 8)...)
	r.Pushed()
	r.Pass(timeout)
	r.Expect("after the timeout", r.Pushed(), 1, 5, 6, 7)
	r.Settle(1, 2)
	r.Expect("once the first ones turn out to be late only", r.Pushed(), 8)
}

func TestLaterConfirmationsDoNotPostponeASkippedChunk(t *testing.T) {
	r := pushing(t, 8, 1<<20)
	r.Send(100, 1, 2)
	r.Pushed()
	r.Pass(timeout - time.Second)
	r.Settle(2)
	r.Pass(time.Second)
	r.Expect("pushed", r.Pushed(), 1)
}

func TestExpiredChunksLeaveTheWindow(t *testing.T) {
	r := simulated(t)
	r.Options.WindowChunks, r.Options.TTL = 1, time.Second
	r.Open().SetConsumer(true)
	r.Send(100, 1)
	r.Pushed()
	r.Pass(time.Second)
	r.Send(100, 2)
	r.Expect("pushed", r.Pushed(), 2)
}

func TestGoodChunksFlowPastPostponedOnesThatWouldFillTheWindow(t *testing.T) {
	for name, c := range map[string]struct{ size, left int }{"by bytes": {1000, 24}, "by count": {1, 64}} {
		r := pushing(t, 16, 8000)
		r.Send(c.size, numbers(1, c.left)...)
		consume := func() (left, good []int) {
			for got := r.Pushed(); got != nil; got = r.Pushed() {
				for _, n := range got {
					if n > c.left {
						good = append(good, n)
						r.Settle(n)
					} else {
						left = append(left, n)
						r.Postpone([]uint64{uint64(n)})
					}
				}
			}
			return left, good
		}
		for period := range 8 {
			fresh := numbers(100+20*period, 119+20*period)
			r.Send(100, fresh...)
			left, good := consume()
			r.Expect(name+", the good ones", good, fresh...)
			if due := slices.Contains([]int{0, 1, 4}, period); (len(left) == c.left) != due || (left != nil) != due {
				t.Errorf("%s: in period %d these came again: %v", name, period, left)
			}
			r.Pass(timeout)
		}
	}
}

func TestASubscriptionAndItsReplayStartTheBacklogOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := simulated(t).Open()
		r.Send(100, 1)
		pushedAfter := func(d time.Duration) []int {
			time.Sleep(d)
			synctest.Wait()
			return r.Pushed()
		}
		r.SubscriberMatched(true)
		r.Expect("while a replay may come", pushedAfter(499*time.Millisecond))
		r.Expect("with no replay", pushedAfter(time.Millisecond), 1)
		for _, replayFirst := range []bool{false, true} {
			r.SubscriberMatched(false)
			if replayFirst {
				r.ReplayRequested()
			}
			r.SubscriberMatched(true)
			if !replayFirst {
				r.ReplayRequested()
			}
			r.Expect("at once", r.Pushed(), 1)
			r.Expect("a second time", pushedAfter(time.Second))
		}
	})
}
