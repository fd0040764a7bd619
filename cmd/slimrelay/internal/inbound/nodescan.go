// Scans of one node's hub. They run beside the reading of all the others, and so hold up none.
//
// A node has one hub, which a pull reads in order. Whatever a piece says of others was true before that piece
// arrived there. So the scan need only come as far as the latest piece that was taken, and as a rule fetches one chunk.

package inbound

import (
	"cmp"
	"context"
	"errors"
	"time"

	"slimhub/client"
	"slimhub/cmd/slimrelay/internal/stream"
)

const (
	// nodeScansMax bounds the scans at one time, each of which has a link of its own.
	nodeScansMax = 8
	// nodeScanIdle ends a scan whose hub has gone away. The largest chunk crosses 16 kbit/s in half that time.
	nodeScanIdle = 70 * time.Second
	// awayPause is how much longer the next scan waits after one that did not reach its hub.
	awayPause = 25 * time.Second
)

var errFarEnough = errors.New("the scan has come far enough")

// startNodeScans starts those that are wanted. The caller holds the lock.
func (r *receiver) startNodeScans(ctx context.Context, wanted func(*site) bool) {
	for _, s := range r.sites() {
		if s.node == "" && r.ByNode || s.scanning || !wanted(s) {
			continue
		}
		s.scanning = true
		r.nodeScans.Go(func() {
			r.scanTurns <- struct{}{}
			defer func() { <-r.scanTurns }()
			r.scanNode(ctx, s)
		})
	}
}

func (r *receiver) scanNode(ctx context.Context, s *site) {
	r.mu.Lock()
	scan, farEnough := s.streams.BeginScan(), s.seq
	r.mu.Unlock()
	hubs := r.Hubs
	if hubs.Log = nil; r.ByNode { // otherwise the receiver is for one node, which it names
		hubs.Hubs = []string{s.node}
	}
	answers, _ := client.Status(ctx, hubs) // with none, the node is away
	reached := len(answers) > 0 && (answers[0].PendingChunks == 0 || r.pullUpTo(ctx, hubs, cmp.Or(farEnough, answers[0].LastSeq)))
	_ = r.step(func() error { // a failure ends the receiver at its next tick
		s.scanning, s.lastScan = false, time.Now()
		// A node that is away will bring its chunks when it is back, so nothing of it is given up, however long that takes.
		if r.ByNode && r.nodes[s.node] != s || !reached || ctx.Err() != nil {
			s.lastScan = s.lastScan.Add(awayPause)
			return nil
		}
		s.streams.EndScan(scan, stream.Reach{Hubs: hubs.Hubs, Every: true})
		return r.isolate(s, s.streams.Drain(ctx))
	})
}

// pullUpTo reports whether the hub has nothing up to seq that the handler has not been given.
func (r *receiver) pullUpTo(ctx context.Context, hubs client.Options, seq uint64) bool {
	pulling, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	idle := time.AfterFunc(nodeScanIdle, func() { stop(context.DeadlineExceeded) })
	defer idle.Stop()
	// One chunk at a time, since of a longer answer an earlier reply could be lost and a later one not.
	options := client.ConsumerOptions{Options: hubs, ByPull: true, UntilDrained: true, BatchChunks: 1, RememberIDs: 1}
	err := client.Consume(pulling, options, func(chunks []client.Chunk) error {
		if idle.Reset(nodeScanIdle); chunks[0].Seq > seq {
			return errFarEnough
		}
		return r.handle(ctx, chunks)
	})
	return err == nil || errors.Is(err, errFarEnough)
}
