// One connection: whose it is, and whether it may come in and stay.

package router

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	"slimhub/internal/creds"
	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
	"slimhub/internal/zen/link"
)

// A hub has 1,024 places for pulls and listings, and more for takes and statuses. A consumer opens up to 64 takes at
// one hub, and may have left waits behind there. An edge may not ask at all.
const consumerGetsMax, monitorGetsMax = 512, 64

// A guest implements [api.Guest].
type guest struct {
	router *Router
	conn   net.Conn
	// left is closed once its declarations are gone.
	left chan struct{}
	// bill holds the traffic that its node has yet to be charged.
	bill link.Bill

	// certificate and member do not change once it has been let in.
	certificate *x509.Certificate
	member      creds.Member

	// closed says that the router has closed it. Router.mu guards it.
	closed bool
}

func (g *guest) TLS() *tls.Config {
	config := g.router.tls.Clone()
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		g.certificate = state.PeerCertificates[0]
		g.member, err = creds.MemberOf(g.certificate)
		return err
	}
	return config
}

func (g *guest) Bill() *link.Bill { return &g.bill }

// Admit lets an edge have one link. A node that dials has lost the link that it had, even if the router
// cannot tell yet, and the dead one would swallow its gets until the lease ran out.
func (g *guest) Admit() (*access.Policy, error) {
	for {
		older, err := g.enter()
		if err != nil {
			return nil, err
		}
		if older == nil {
			return g.member.Policy(), nil
		}
		<-older.left // so that consumers see the hub go, and then come
	}
}

func (g *guest) GetsMax() int {
	if g.member.Role == creds.Consumer {
		return consumerGetsMax
	}
	return monitorGetsMax
}

// enter lets the guest in, unless it returns an error or an older link that must go first.
func (g *guest) enter() (older *guest, err error) {
	r, now := g.router, time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	err = g.check(now)
	if g.member.Role == creds.Edge {
		n := r.nodes[g.member.Name]
		if n == nil {
			n = &node{}
			r.nodes[g.member.Name] = n
		}
		switch {
		case err != nil:
			n.Refused = now
		case n.link != nil:
			n.link.close("")
			return n.link, nil
		default:
			n.link, n.Linked, n.Links, n.LastHeard = g, true, n.Links+1, now
		}
	}
	if err == nil {
		r.guests[g] = struct{}{}
	}
	return nil, err
}

func (g *guest) Left() {
	r := g.router
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.guests, g)
	if n := r.nodes[g.member.Name]; n != nil && n.link == g {
		n.charge(time.Now())
		n.link, n.Linked = nil, false
	}
	close(g.left)
}

// check says why the guest may not be linked now. It is for a caller that holds Router.mu.
func (g *guest) check(now time.Time) error {
	name := g.member.CommonName()
	switch entry, listed := g.router.list[g.member.Name]; {
	case listed && entry.Generation > g.member.Generation:
		return fmt.Errorf("%s was replaced by generation %d: %w", name, entry.Generation, api.ErrRevoked)
	case entry.Member() != g.member:
		return fmt.Errorf("%s: %w: copy the latest list of members here", name, api.ErrUnlisted)
	case entry.Revoked:
		return fmt.Errorf("%s: %w", name, api.ErrRevoked)
	case now.After(g.certificate.NotAfter):
		return fmt.Errorf("%s: its certificate has expired", name)
	}
	return nil
}

// close logs the cause, if there is one. It is for a caller that holds Router.mu.
func (g *guest) close(cause string) {
	if !g.closed && cause != "" {
		g.router.log.Warn("closing a link", "peer", g.conn.RemoteAddr().String(), "cause", cause)
	}
	g.closed = true
	_ = g.conn.Close() // fails only if the link has ended already
}
