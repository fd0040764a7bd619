// A scripted stand-in for a hub, over real or simulated Zenoh, for answers that a real hub
// cannot be made to give on cue. Package e2e tests against real hubs.

package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"slimhub/client"
	"slimhub/internal/testing/hubproc"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
	"slimhub/internal/zen/api"
)

func TestMain(m *testing.M) { hubproc.Main(m) }

// noAnswer is what a script returns to leave a chunk unanswered.
const noAnswer = ""

var chunks = hubproc.Chunks{Seed: 1, MinBytes: 100}

type stage struct {
	t             *testing.T
	id            string
	endpoint      string
	session       api.Session
	statusAnswers *zen.Declaration

	mu         sync.Mutex
	status     wire.Status
	script     func(attempt int) string // the answer to the nth put of one id, from 1
	attempts   map[client.ID]int
	putTimes   []time.Time
	confirmed  []client.ID
	postponed  []uint64
	replays    int
	surveys    int
	batchSizes []int
	acksHeard  bool // acksHeard says that someone subscribes to the ACKs that all senders share.

	ignoresBatches bool
}

func newStage(t *testing.T, id string, level wire.Level) *stage {
	t.Helper()
	endpoint := "tcp/" + hubproc.FreeAddress(t)
	session, err := zen.Open(zen.Options{Listen: []string{endpoint}})
	if err != nil {
		t.Fatal(err)
	}
	return stageOn(t, session, endpoint, id, level)
}

func newSimulatedStage(t *testing.T, id string, level wire.Level) *stage {
	endpoint := "tcp/" + hubproc.FreeAddress(t)
	return stageOn(t, &simulatedSession{net: newSimulatedNet(t, endpoint)}, endpoint, id, level)
}

func stageOn(t *testing.T, session api.Session, endpoint, id string, level wire.Level) *stage {
	s := &stage{
		t: t, id: id, endpoint: endpoint, session: session, attempts: map[client.ID]int{},
		status: wire.Status{
			HubID: id, RingID: "ring of " + id, Level: level, MaxChunkBytes: 1 << 20, PendingChunks: 1,
			MaxBatchBytes: wire.BatchBytesMax(1 << 20), MaxBatchChunks: wire.BatchChunksMax,
		},
		script: func(int) string { return wire.OK },
	}
	var err error
	t.Cleanup(func() { check(t, s.session.Close()) })
	for key, handle := range map[string]func(zen.Sample){
		wire.InKeys(id):    s.onChunk,
		wire.ReplayKey(id): func(zen.Sample) { s.with(func() { s.replays++ }) },
		wire.ConsumedKey(id): func(sample zen.Sample) {
			s.with(func() {
				s.confirmed, _ = wire.ParseConfirmation(s.confirmed, sample.Payload)
				seqs, _ := wire.Postponement.Parse(sample.Payload)
				s.postponed = append(s.postponed, seqs...)
			})
		},
	} {
		_, err = s.session.Subscribe(key, handle)
		check(t, err)
	}
	s.answerStatus()
	_, err = s.session.WatchSubscribers(wire.PullKey(id), func(matched bool) { s.with(func() { s.status.ConsumerMatched = matched }) })
	check(t, err)
	_, err = s.session.WatchSubscribers(string(wire.AppendAckKey(nil, client.ID{})), func(matched bool) { s.with(func() { s.acksHeard = matched }) })
	check(t, err)
	return s
}

// offerNoBatches makes it a hub of the first release.
func (s *stage) offerNoBatches() {
	s.with(func() { s.status.MaxBatchBytes, s.status.MaxBatchChunks = 0, 0 })
}

func (s *stage) serve(key string, answer func(zen.Query, zen.Asker)) *zen.Declaration {
	declaration, err := s.session.Serve(key, func(query zen.Query) {
		asker := query.Keep()
		defer asker.Finish()
		answer(query, asker)
	})
	check(s.t, err)
	return declaration
}

func (s *stage) answerStatus() {
	s.statusAnswers = s.serve(wire.StatusKey(s.id), func(_ zen.Query, asker zen.Asker) {
		var status []byte
		s.with(func() {
			s.surveys++
			status, _ = json.Marshal(s.status)
		})
		check(s.t, asker.Reply([]byte(wire.StatusKey(s.id)), status, nil))
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func (s *stage) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *stage) await(what string, condition func() bool) {
	s.t.Helper()
	hubproc.Eventually(s.t, what, func() (holds bool) {
		s.with(func() { holds = condition() })
		return holds
	})
}

func (s *stage) puts() (count int) {
	s.with(func() { count = len(s.putTimes) })
	return count
}

func (s *stage) put(key, payload, attachment []byte) {
	check(s.t, s.session.Put(key, payload, attachment, zen.QoS{Block: true}))
}

func (s *stage) answerFor(id client.ID) (answer string) {
	s.with(func() {
		s.attempts[id]++
		s.putTimes = append(s.putTimes, time.Now())
		answer = s.script(s.attempts[id])
	})
	return answer
}

func (s *stage) onBatch(sample zen.Sample) {
	token, keyErr := wire.ParseBatchKey(sample.Key)
	batch, err := wire.ParseBatch(sample.Payload)
	check(s.t, errors.Join(keyErr, err))
	ignored := false
	if s.with(func() { ignored = s.ignoresBatches }); ignored {
		return
	}
	var receipt, origin []byte
	s.with(func() {
		s.batchSizes = append(s.batchSizes, batch.Len())
		origin = wire.AppendOrigin(nil, s.id, s.status.InstanceID)
	})
	for id := range batch.All() {
		if answer := s.answerFor(id); answer != noAnswer {
			receipt = wire.AppendOutcome(receipt, id, wire.OutcomeOf(answer))
		}
	}
	if receipt != nil {
		s.put(wire.AppendReceiptKey(nil, token), receipt, origin)
	}
}

func (s *stage) onChunk(sample zen.Sample) {
	if wire.IsBatchKey(sample.Key) {
		s.onBatch(sample)
		return
	}
	_, id, err := wire.ParseInKey(sample.Key)
	check(s.t, err)
	answer := s.answerFor(id)
	if answer == wire.OK {
		s.put(wire.AppendAckKey(nil, id), []byte(answer), []byte(s.id))
	} else if answer != noAnswer {
		s.put(wire.AppendNackKey(nil, id), []byte(answer), []byte(s.id))
	}
}

func (s *stage) awaitConsumer() {
	s.t.Helper()
	s.await("a consumer", func() bool { return s.status.ConsumerMatched })
}

func (s *stage) deliver(numbers ...int) {
	for _, n := range numbers {
		s.put(wire.AppendDeliveryKey(nil, s.id, chunks.ID(n)), chunks.Payload(n), wire.AppendAttachment(nil, uint64(n), 5e9))
	}
}

// awaitConfirmed waits for as many confirmations as there are numbers, which must be those.
func (s *stage) awaitConfirmed(numbers ...int) {
	s.t.Helper()
	var got []int
	s.await("confirmations", func() bool {
		got = nil
		for _, id := range s.confirmed {
			got = append(got, chunks.Number(id))
		}
		return len(got) >= len(numbers)
	})
	if !slices.Equal(got, numbers) {
		s.t.Errorf("%s got confirmations for %v, want %v", s.id, got, numbers)
	}
}

func reaching(stages ...*stage) (options client.Options) {
	for _, s := range stages {
		options.Connect = append(options.Connect, s.endpoint)
	}
	return options
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func patient(t *testing.T) context.Context { return within(t, hubproc.Patience) }

// brief bounds a wait for something that must not happen.
func brief(t *testing.T) context.Context { return within(t, 400*time.Millisecond) }
