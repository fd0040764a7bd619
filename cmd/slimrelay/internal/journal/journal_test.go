package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"slimhub/internal/vfs/sim"
)

func TestACrashKeepsEachCommitWholeOrNotAtAll(t *testing.T) {
	for seed := range uint64(20) {
		random, disk := rand.New(rand.NewPCG(seed, 0)), sim.New(seed)
		committed, attempted := map[string]string{}, map[string]string{}
		for range 10 {
			var log bytes.Buffer
			disk.FailChange(1+random.IntN(25), sim.ErrKilled)
			j, err := Open(disk, slog.New(slog.NewTextHandler(&log, nil)))
			if err == nil {
				got := maps.Collect(j.Under(""))
				if !maps.Equal(got, committed) && !maps.Equal(got, attempted) || log.Len() > 0 {
					t.Fatalf("seed %d: the journal has %d keys of no commit: %s", seed, len(got), &log)
				}
				attempted = got
			}
			for err == nil {
				committed = maps.Clone(attempted)
				for range 3 {
					key, value := fmt.Sprint(random.IntN(5)), strings.Repeat(fmt.Sprint(random.IntN(10)), random.IntN(3)*random.IntN(1<<random.IntN(20)))
					j.Set(key, value)
					if attempted[key] = value; value == "" {
						delete(attempted, key)
					}
				}
				err = j.Commit()
			}
			if !errors.Is(err, sim.ErrKilled) {
				t.Fatal(err)
			}
			if random.IntN(2) == 0 {
				disk.CutPower()
			} else {
				disk.Restart()
			}
		}
	}
}

func TestDamageIsToldAndALockIsHeld(t *testing.T) {
	var log bytes.Buffer
	disk := sim.New(1)
	open := func() (*Journal, error) { return Open(disk, slog.New(slog.NewTextHandler(&log, nil))) }
	j, err := open()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := open(); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second opening: %v", err)
	}
	for _, value := range []string{"first", "second", "third"} {
		j.Set("key", value)
		if err := j.Commit(); err != nil {
			t.Fatal(err)
		}
	}
	sound := disk.Contents(fileName)
	disk.Replace(fileName, bytes.Replace(sound, []byte("second"), []byte("rotten"), 1))
	disk.Restart()
	if j, err := open(); err != nil || j.Get("key") != "" || !strings.Contains(log.String(), "damaged") || disk.Contents(damagedName) == nil {
		t.Fatalf("rot was not told, or an old value came back: %v, %s", err, &log)
	}
	disk.Replace(fileName, bytes.Replace(sound, []byte("1\n"), []byte("2\n"), 1))
	disk.Restart()
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Fatalf("a newer version: %v", err)
	}
}

func TestTheCounterRisesWhateverTheClockDoes(t *testing.T) {
	j := &Journal{values: map[string]string{}}
	first, last := j.NextStart(-5)
	for _, clockNs := range []int64{1e18, 0, 1<<63 - 1, 1<<63 - 1, 1e18} {
		counter, startedNs := j.NextStart(clockNs)
		if counter != first || counter == 0 || startedNs <= last || last <= 0 {
			t.Fatalf("at %d: counter %d gave %d after %d", clockNs, counter, startedNs, last)
		}
		last = startedNs
	}
}
