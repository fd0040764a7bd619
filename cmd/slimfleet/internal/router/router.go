// Package router is the Zenoh router that a fleet dials. It lets in the members on its list, holds each to
// its role, and knows which nodes are linked and what their links have carried. It asks them nothing.
//
// It always runs on the Go engine, so it opens that directly. Router.mu guards all its state, and is never
// held across a call into the engine or a wait.
package router

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"sync"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/internal/creds"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/session"
)

// MessageBytesMax bounds what one message from a node can cost the router, and so the size of a chunk.
const MessageBytesMax = 32 << 20

// A Router is open, and listens.
type Router struct {
	*session.Session

	folder *folder.Router
	tls    *tls.Config
	log    *slog.Logger

	mu   sync.Mutex
	list folder.List
	// listProblem says why the list on disk is not the one in force, or is empty.
	listProblem string
	// guests are the links that have been let in.
	guests map[*guest]struct{}
	nodes  map[string]*node
}

// A node is an edge that has dialled since the router started.
type node struct {
	Presence
	// link is nil while it has none.
	link *guest
}

// charge moves what is on the bill of the node's link to its presence. It is for a caller that holds Router.mu.
func (n *node) charge(now time.Time) {
	if n.link == nil {
		return
	}
	in, out := n.link.bill.InBytes.Swap(0), n.link.bill.OutBytes.Swap(0)
	n.BytesIn, n.BytesOut = n.BytesIn+in, n.BytesOut+out
	if in > 0 {
		n.LastHeard = now
	}
}

// Presence is what a node's links have shown since the router started.
type Presence struct {
	Linked bool
	// Links counts those that were let in.
	Links uint64
	// LastHeard is when a packet last came from it, to within a few seconds.
	LastHeard time.Time
	// BytesIn came from the node and BytesOut went to it, each with an estimate of the TCP and IP headers.
	BytesIn, BytesOut uint64
	// Refused is when a file of this name was last turned away, as revoked or replaced.
	Refused time.Time
}

// Open starts to listen on endpoints, which are all tls/.
func Open(dir *folder.Router, endpoints []string, log *slog.Logger) (*Router, error) {
	list, err := dir.ReadList()
	if err != nil {
		return nil, err
	}
	r := &Router{folder: dir, log: log, list: list, guests: map[*guest]struct{}{}, nodes: map[string]*node{}}
	r.tls = &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, Certificates: []tls.Certificate{dir.Creds.Certificate},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: dir.Creds.Roots(),
	}
	r.Session, err = session.Open(api.Options{
		Mode: "router", Listen: endpoints, Lease: creds.Lease, MaxPayloadBytes: MessageBytesMax, Log: log,
		Gate: func(conn net.Conn) api.Guest { return &guest{router: r, conn: conn, left: make(chan struct{})} },
	})
	return r, err
}

// A View is the router at one moment.
type View struct {
	// List is the one in force. Nothing changes it.
	List        folder.List
	ListProblem string
	Nodes       map[string]Presence
	// Links counts the open links of each role.
	Links map[creds.Role]int
}

// Review reads the list again, and closes the links that it or the clock no longer allows.
// Call it from one goroutine, about once a second.
func (r *Router) Review() View {
	list, err := r.folder.ReadList()
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apply(list, err)
	view := View{List: r.list, ListProblem: r.listProblem, Nodes: make(map[string]Presence, len(r.nodes)), Links: map[creds.Role]int{}}
	for g := range r.guests {
		if err := g.check(now); err != nil {
			g.close(err.Error())
		} else {
			view.Links[g.member.Role]++
		}
	}
	for name, n := range r.nodes {
		n.charge(now)
		view.Nodes[name] = n.Presence
	}
	return view
}

// apply keeps the list in force if the new one cannot be read, as while it is being copied, or is an old copy.
func (r *Router) apply(list folder.List, err error) {
	if err == nil {
		err = list.CheckFollows(r.list)
	}
	if err != nil {
		if err.Error() != r.listProblem {
			r.log.Error("the list of members cannot be used, so the last good one stays in force", "cause", err)
		}
		r.listProblem = err.Error()
		return
	}
	same := func(a, b folder.Entry) bool {
		return a.Member() == b.Member() && a.Revoked == b.Revoked && a.Expires.Equal(b.Expires)
	}
	if r.listProblem != "" || !maps.EqualFunc(list, r.list, same) {
		r.log.Info("applied the list of members", "members", len(list))
	}
	r.list, r.listProblem = list, ""
}
