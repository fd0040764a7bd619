package creds_test

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"slimhub/internal/creds"
	"slimhub/internal/testing/testfleet"
	"slimhub/internal/zen"
	"slimhub/internal/zen/access"
)

func TestWhereEachFileLeads(t *testing.T) {
	fleet := testfleet.New(t, router)
	edge, office := fleet.Issue("edge-1", creds.Edge, 1), fleet.Issue("office", creds.Consumer, 1)
	for _, c := range []struct {
		path             string
		hub              bool
		connect          string
		want, wantReason string
	}{
		{path: edge, hub: true, want: router},
		{path: edge, hub: true, connect: "tls/other:1", want: "tls/other:1"},
		{path: edge},
		{path: edge, connect: "tcp/127.0.0.1:1", want: "tcp/127.0.0.1:1"},
		{path: office, want: router},
		{path: edge, connect: router, wantReason: "only its hub may dial"},
		{path: edge, hub: true, connect: "tcp/other:1", wantReason: "use tls/"},
		{path: office, connect: "tcp/other:1", wantReason: "use tls/"},
		{path: office, hub: true, wantReason: "is for the role consumer, and this needs the role edge"},
		{path: fleet.Issue("router", creds.Router, 1), wantReason: "is for the role router"},
	} {
		if zen.Engine != "go" {
			c.wantReason = "(--creds) are not in the full (zenoh-go) edition"
		}
		o, _, err := creds.Join(c.path, zen.Options{Hub: c.hub, Connect: strings.Fields(c.connect)})
		switch {
		case c.wantReason != "":
			if err == nil || !strings.Contains(err.Error(), c.wantReason) || !strings.Contains(err.Error(), c.path) {
				t.Errorf("%+v: %v", c, err)
			}
		case err != nil || !slices.Equal(o.Connect, strings.Fields(c.want)):
			t.Errorf("%+v: %q, %v", c, o.Connect, err)
		case (o.Identity != nil) != strings.HasPrefix(c.want, "tls/") || (o.Lease == creds.Lease) != c.hub:
			t.Errorf("%+v: identity %v, lease %v", c, o.Identity, o.Lease)
		}
	}
}

// handshake has member dial a server that shows the certificate in server, and demands one from member's authority.
func handshake(member, server *creds.File) error {
	near, far := net.Pipe()
	serving := tls.Server(far, &tls.Config{
		Certificates: []tls.Certificate{server.Certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: member.Roots(), SessionTicketsDisabled: true,
	})
	served := make(chan error)
	go func() { served <- errors.Join(serving.Handshake(), far.Close()) }()
	_ = near.SetDeadline(time.Now().Add(time.Second)) // a pipe has no buffer, so a refusal may wait for a reader
	err := errors.Join(tls.Client(near, member.DialTLS()).Handshake(), near.Close())
	return errors.Join(err, <-served)
}

func TestOnlyTheFleetsRouterIsTrustedWhateverTheClockSays(t *testing.T) {
	fleet, other := testfleet.New(t, router), testfleet.New(t, router)
	edge := read(t, fleet.Issue("edge-1", creds.Edge, 1), creds.Edge)
	own := read(t, fleet.Issue("router", creds.Router, 1), creds.Router)
	impostors := []*creds.File{read(t, other.Issue("router", creds.Router, 1), creds.Router), read(t, fleet.Issue("office", creds.Consumer, 1), creds.Consumer)}
	synctest.Test(t, func(t *testing.T) { // its clock begins in 2000
		for range 3 {
			if err := handshake(edge, own); err != nil {
				t.Errorf("in %d: %v", time.Now().Year(), err)
			}
			time.Sleep(80 * 365 * 24 * time.Hour)
		}
		for _, impostor := range impostors {
			if err := handshake(edge, impostor); err == nil || !strings.Contains(err.Error(), "not the router of this fleet") {
				t.Errorf("%s as the router: %v", impostor.Name, err)
			}
		}
	})
	if own.Root.NotBefore.Unix() != 0 || own.Certificate.Leaf.NotBefore.Unix() != 0 {
		t.Error("a node that boots in 1970 would not trust its router")
	}
}

// The other kinds of message are tried through a real router, in e2e.
func TestNoRoleMayUseLiveliness(t *testing.T) {
	for _, role := range []creds.Role{creds.Edge, creds.Consumer, creds.Monitor} {
		for _, rule := range (creds.Member{Name: "a", Role: role}).Rules() {
			if rule.Messages&(access.LivelinessToken|access.DeclareLivelinessSubscriber|access.LivelinessQuery) != 0 {
				t.Errorf("a %s may: %+v", role, rule)
			}
		}
	}
}
