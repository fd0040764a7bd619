// Package watch keeps what is known of each node: when it was last seen, its latest status, and a short
// history. That survives a restart, in one file.
//
// Every question is on the node's bill. So whether a node is there comes from its link, which costs nothing,
// and it is asked for its status only as often as ask.go says.
//
// Watch.mu guards all the state, and is never held across a get or a write to the disk.
package watch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/cmd/slimfleet/internal/router"
	"slimhub/internal/creds"
	"slimhub/internal/zen/api"
)

const (
	reviewInterval = time.Second
	saveInterval   = time.Minute
)

// A Router is what a Watch needs of [router.Router].
type Router interface {
	Review() router.View
	Get(context.Context, api.Request, func(api.Reply)) error
	Network() api.Network
}

// Options describe a Watch.
type Options struct {
	Router    Router
	StateFile string
	// AskEvery is how often a node with no backlog and no traffic is asked for its status. With 0 none is ever asked.
	AskEvery time.Duration
	Log      *slog.Logger
}

// A Watch follows the nodes of one router.
type Watch struct {
	options Options
	asking  sync.WaitGroup

	mu    sync.Mutex
	view  router.View
	nodes map[string]*node
}

// A node is an edge on the list.
type node struct {
	Record
	// presence is as of the latest review.
	presence router.Presence
	// linkedAt holds when its latest links began, oldest first.
	linkedAt []time.Time
	questions
}

// Open reads the state that the last run left.
func Open(o Options) (*Watch, error) {
	w := &Watch{options: o, nodes: map[string]*node{}}
	if err := w.load(); err != nil {
		return nil, err
	}
	w.review(time.Now())
	return w, nil
}

// Run reviews the router until ctx ends, and then saves the state.
func (w *Watch) Run(ctx context.Context) error {
	var saving sync.WaitGroup
	saving.Go(func() { w.keepSaving(ctx) }) // apart, so that a slow disk delays no revocation
	for reviews := time.Tick(reviewInterval); ctx.Err() == nil; {
		select {
		case <-reviews:
			w.review(time.Now())
			w.askThoseDue(ctx, time.Now())
		case <-ctx.Done():
		}
	}
	saving.Wait()
	w.asking.Wait()
	w.review(time.Now())
	return w.save()
}

func (w *Watch) review(now time.Time) {
	view := w.options.Router.Review()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.view = view
	for name, entry := range view.List {
		if entry.Role != creds.Edge {
			continue
		}
		if w.nodes[name] == nil {
			w.nodes[name] = &node{}
		}
		w.nodes[name].follow(view.Nodes[name], now)
	}
}

func (n *node) follow(is router.Presence, now time.Time) {
	was := n.presence
	n.presence = is
	for range min(is.Links-was.Links, flappingLinks) {
		n.linkedAt = append(n.linkedAt[max(len(n.linkedAt)-flappingLinks+1, 0):], now)
	}
	if is.Links > 0 {
		n.LastSeen = is.LastHeard
	}
	n.addTraffic(is.BytesIn-was.BytesIn, is.BytesOut-was.BytesOut, now)
}

// A Report is the fleet at one moment.
type Report struct {
	At time.Time
	// Nodes has those with trouble first.
	Nodes       []Node
	Links       map[creds.Role]int
	ListProblem string
	Network     api.Network
}

// A Node is one edge in a report.
type Node struct {
	folder.Entry
	Record
	Linked bool
	// Links counts its links since the router started.
	Links uint64
	Verdict
}

// Report asks no node anything, so it may be called as often as anyone likes.
func (w *Watch) Report() Report {
	report := Report{At: time.Now(), Network: w.options.Router.Network()}
	w.mu.Lock()
	defer w.mu.Unlock()
	report.Links, report.ListProblem = w.view.Links, w.view.ListProblem
	for name, entry := range w.view.List {
		if entry.Role == creds.Edge {
			n := w.nodes[name]
			report.Nodes = append(report.Nodes, Node{entry, n.clone(), n.presence.Linked, n.presence.Links, n.judge(entry, report.At)})
		}
	}
	sortWorstFirst(report.Nodes)
	return report
}
