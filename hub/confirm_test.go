package hub_test

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"slimhub/hub"
	"slimhub/internal/testing/simhub"
)

type answerFunc func(hub.Receipt)

func (f answerFunc) Answer(r hub.Receipt) { f(r) }

func TestAnACKWaitsForOneSliceOfAMassOfConfirmations(t *testing.T) {
	const puts, idsEach = 6, 65536
	r := simulated(t).Open()
	for range puts {
		r.Confirm(make([]hub.ID, idsEach), nil)
	}
	var appliedAtACK []uint64
	var again answerFunc
	again = func(hub.Receipt) {
		appliedAtACK = append(appliedAtACK, r.Status().UnknownConfirm)
		if len(appliedAtACK) < 40 {
			r.Put(simhub.ID(1), []byte{1}, again)
		}
	}
	r.Put(simhub.ID(1), []byte{1}, again)
	r.Must(r.Commit())
	for i, applied := range appliedAtACK {
		if applied != uint64(i+1)*8192 {
			t.Fatalf("ACK %d left after %d confirmations", i, applied)
		}
	}
	if s := r.Status(); len(appliedAtACK) != 40 || s.UnknownConfirm != puts*idsEach || s.RefusedConfirms > 0 {
		t.Errorf("%+v", s)
	}
}

func TestConfirmationsBeyondTheQueueAreRefusedCountedAndLogged(t *testing.T) {
	r := simulated(t).Open()
	var refused error
	for range 8 {
		r.Confirm(make([]hub.ID, 65536), nil)
	}
	r.Confirm(make([]hub.ID, 3), func(_ hub.Confirmation, err error) { refused = err })
	if refused == nil || refused.Error() != "busy" || r.Status().RefusedConfirms != 3 || !strings.Contains(r.Logs.String(), "confirmations were not applied") {
		t.Errorf("%v, %+v\n%s", refused, r.Status(), &r.Logs)
	}
	r.Must(r.Commit())
	if got := r.Settle(1); got.Unknown != 1 {
		t.Errorf("once there is room: %+v", got)
	}
}

func TestAQueuedConfirmationSettlesNoChunkThatCameAfterIt(t *testing.T) {
	r := simulated(t).Open()
	r.Confirm(make([]hub.ID, 65536), nil)
	r.Confirm([]hub.ID{simhub.ID(1)}, nil)
	r.Send(100, 1)
	r.Expect("pending", r.Held(), 1)
}

func TestEveryExpiryIsLoggedAfterAMinuteOrAtTheStop(t *testing.T) {
	for name, end := range map[string]func(*simhub.Rig){"a minute": func(r *simhub.Rig) { r.Pass(time.Minute) }, "a stop": (*simhub.Rig).Stop, "a failed disk": (*simhub.Rig).Kill} {
		r := simulated(t)
		r.Options.TTL = time.Second
		r.Open()
		for n := 1; n < 300; n += 100 {
			r.Send(10, numbers(n, n+99)...)
			r.Pass(2 * time.Second)
		}
		end(r)
		logged := 0
		for _, match := range regexp.MustCompile(`reason=expired chunks=(\d+)`).FindAllStringSubmatch(r.Logs.String(), -1) {
			chunks, _ := strconv.Atoi(match[1])
			logged += chunks
		}
		if logged != 300 {
			t.Errorf("after %s, %d of 300 are logged:\n%s", name, logged, &r.Logs)
		}
	}
}

func TestAHubIsStalledWhileASyncTakesFiveSeconds(t *testing.T) {
	r := simulated(t).Open()
	var stalled []bool
	r.Disk.BeforeSync = func(string) {
		for _, wait := range []time.Duration{5*time.Second - 1, 1} {
			r.Clock.Advance(wait)
			stalled = append(stalled, r.Status().Stalled)
			if age := r.Status().Uncommitted; age == 0 || age >= 5*time.Second != r.Status().Stalled {
				t.Errorf("the chunk has been uncommitted for %v", age)
			}
		}
	}
	r.Send(100, 1)
	r.Disk.BeforeSync = nil
	if len(stalled) != 2 || stalled[0] || !stalled[1] || r.Status().Stalled || r.Status().Uncommitted != 0 {
		t.Errorf("during the sync %v, and after it %v", stalled, r.Status().Stalled)
	}
}

func TestCloseDoesNotWaitForAPushThatIsStuck(t *testing.T) {
	r := simulated(t).Open()
	r.Send(100, 1, 2)
	r.SetConsumer(true)
	sent, err := r.Deliver(func(hub.Chunk) { r.Must(r.Close()) })
	if sentAgain, _ := r.Deliver(func(hub.Chunk) {}); !sent || err != nil || sentAgain {
		t.Errorf("%v, %v, and after Close %v", sent, err, sentAgain)
	}
}

func TestAHubIsAliveOnASlowDiskButNotWhenItsWriterIsStuckElsewhere(t *testing.T) {
	r := simulated(t).Open()
	var alive []bool
	wait := func() {
		r.Clock.Advance(time.Minute)
		alive = append(alive, r.Alive())
	}
	r.Disk.BeforeSync = func(string) { wait() }
	r.Put(simhub.ID(1), []byte{1}, answerFunc(func(hub.Receipt) { wait() }))
	r.Must(r.Commit())
	r.Disk.BeforeSync = nil
	wait()
	r.Pass(time.Second)
	if alive = append(alive, r.Alive()); !slices.Equal(alive, []bool{true, false, false, true}) {
		t.Errorf("in a sync, in a callback, with no steps, and after one: %v", alive)
	}
}
