package gauge

import (
	"testing"
	"time"
)

// A path carries one message at a time at its rate, and answers each a round trip later.
type path struct {
	bitsPerSecond int64
	roundTrip     time.Duration

	gauge       Gauge
	now, freeAt time.Duration
	flying      []flight
}

type flight struct {
	Departure
	landsAt time.Duration
}

func (p *path) crossing(size int64) time.Duration {
	return time.Duration(size * 8 * int64(time.Second) / p.bitsPerSecond)
}

// run keeps the allowance in flight for a time. It returns the share of the path that was used, and the most that was in flight.
func (p *path) run(size int64, length time.Duration) (share float64, mostBytes int64) {
	began, landed := p.now, 0
	for p.now-began < length {
		for ahead := int64(len(p.flying)) * size; ahead < min(p.gauge.Allowance(), BytesMax); ahead += size {
			p.freeAt = max(p.freeAt, p.now) + p.crossing(size)
			p.flying = append(p.flying, flight{Depart(p.now, size, ahead), p.freeAt + p.roundTrip})
		}
		mostBytes = max(mostBytes, int64(len(p.flying))*size)
		p.now = max(p.now, p.flying[0].landsAt)
		p.gauge.Land(p.now, p.flying[0].Departure, 1, size)
		p.flying, landed = p.flying[1:], landed+1
	}
	return float64(p.crossing(size)) * float64(landed) / float64(p.now-began), mostBytes
}

func TestAnAllowanceFillsAnyPathAndQueuesLittle(t *testing.T) {
	for _, bitsPerSecond := range []int64{16e3, 64e3, 2e6, 10e6, 50e6, 100e6, 400e6} {
		for _, roundTrip := range []time.Duration{time.Millisecond, 100 * time.Millisecond, 600 * time.Millisecond} {
			for _, size := range []int64{8 << 10, 1 << 20} {
				p := path{bitsPerSecond: bitsPerSecond, roundTrip: roundTrip}
				holds := bitsPerSecond / 8 * roundTrip.Milliseconds() / 1000
				if holds > 8e6 {
					continue
				}
				period := 10*max(roundTrip, spanMin) + 5*p.crossing(size)
				p.run(size, period)
				share, most := p.run(size, 2*period)
				if limit := 3*holds + bitsPerSecond/8*2 + 4*size + 2*FloorBytes; share < 0.95 || most > limit {
					t.Errorf("%d bit/s at %v, chunks of %d: used %.2f, with up to %d bytes in flight", bitsPerSecond, roundTrip, size, share, most)
				}
				if _, needs := p.gauge.Needs(); needs < holds {
					t.Errorf("%d bit/s at %v, chunks of %d: needs only %d bytes", bitsPerSecond, roundTrip, size, needs)
				}
			}
		}
	}
}

func TestAnAllowanceFollowsAPathThatChanges(t *testing.T) {
	p := path{bitsPerSecond: 20e6, roundTrip: 10 * time.Millisecond}
	p.run(8<<10, 5*time.Second)
	p.roundTrip = 2 * time.Second
	p.run(8<<10, time.Minute)
	if share, _ := p.run(8<<10, 20*time.Second); share < 0.95 {
		t.Errorf("the longer path is used to %.2f", share)
	}
	p.bitsPerSecond = 64e3
	p.run(8<<10, 30*time.Minute)
	if share, most := p.run(8<<10, time.Minute); share < 0.95 || most > 4*FloorBytes {
		t.Errorf("the slower path is used to %.2f, with %d bytes in flight", share, most)
	}
}

func TestACeilingHoldsBackOnlyWhatIsCutShortAgainAndAgain(t *testing.T) {
	const large, lasted = 1 << 20, 20 * time.Second
	var c Ceiling
	if c.Cut(0, 1000, lasted) || c.Cut(0, large, time.Millisecond) {
		t.Error("a small chunk or a short attempt counted")
	}
	for i, want := range []time.Duration{0, lasted, 2 * lasted, 4 * lasted} {
		now := time.Duration(i) * time.Hour
		if !c.Cut(now, large, lasted) || c.Cut(now, large, lasted) {
			t.Error("each drop must count once")
		}
		if c.Crossed(large / 2); c.Pause(now, large) != want || c.Pause(now, large/2) != 0 {
			t.Errorf("after %d cuts: %+v", i+1, c)
		}
	}
	if c.Crossed(large); c != (Ceiling{}) {
		t.Errorf("after one has crossed: %+v", c)
	}
}
