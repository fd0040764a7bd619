// For how long chunks have been unreadable.

package hub

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// readPatience is how long the hub waits for a failed read to come right, where going on without it has a cost.
const readPatience = 5 * time.Second

// unreadableRunsMax bounds the memory. Beyond it, neighbouring runs are joined.
const unreadableRunsMax = 256

// unreadableRuns holds the runs of seqs that walks could not read, in the order of their finding.
type unreadableRuns struct {
	// notEmpty lets a walk skip the lock while every read succeeds.
	notEmpty atomic.Bool
	mu       sync.Mutex
	runs     []unreadableRun
}

type unreadableRun struct {
	afterSeq, throughSeq uint64
	since                time.Duration
}

func (r unreadableRun) covers(seq uint64) bool { return seq > r.afterSeq && seq <= r.throughSeq }

// noteFailure records a failed read, and reports whether that run first failed readPatience ago or more.
func (u *unreadableRuns) noteFailure(afterSeq, throughSeq uint64, now time.Duration) (lasting bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.notEmpty.Store(true)
	for _, run := range u.runs {
		if run.covers(throughSeq) {
			return now-run.since >= readPatience
		}
	}
	if len(u.runs) > 0 {
		last := &u.runs[len(u.runs)-1]
		if (last.throughSeq == afterSeq && last.since == now) || len(u.runs) == unreadableRunsMax {
			*last = unreadableRun{min(last.afterSeq, afterSeq), max(last.throughSeq, throughSeq), now}
			return false
		}
	}
	u.runs = append(u.runs, unreadableRun{afterSeq, throughSeq, now})
	return false
}

// noteSuccess forgets a run up to a chunk that could be read, so that a later failure there waits anew.
func (u *unreadableRuns) noteSuccess(seq uint64) {
	if !u.notEmpty.Load() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range u.runs {
		if u.runs[i].covers(seq) {
			u.runs[i].afterSeq = seq
		}
	}
	u.runs = slices.DeleteFunc(u.runs, func(run unreadableRun) bool { return run.afterSeq == run.throughSeq })
	u.notEmpty.Store(len(u.runs) > 0)
}
