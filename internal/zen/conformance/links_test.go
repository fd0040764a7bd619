// Links: each protocol, who is let in, and what a session says about them.

package conformance

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/testcert"
	"slimhub/internal/zen/api"
)

func login(user, password string) string {
	return fmt.Sprintf(`auth: {usrpwd: {user: %q, password: %q}}`, user, password)
}

func dictionary(t *testing.T, lines string) string {
	return fmt.Sprintf(`auth: {usrpwd: {dictionary_file: %q}}`, testcert.File(t, lines))
}

func transport(t *testing.T, parts ...string) string {
	return testcert.File(t, "{transport: {"+strings.Join(parts, ",")+"}}")
}

func endpointOf(t *testing.T, protocol string) []string {
	if protocol != "unixsock-stream" {
		return []string{protocol + "/" + hubproc.FreeAddress(t)}
	}
	dir := must(os.MkdirTemp("", "zen")) // a test's own folder has too long a name for a socket
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return []string{protocol + "/" + dir + "/s"}
}

func TestEachKindOfLinkCarriesMessages(t *testing.T) {
	ca := testcert.New(t)
	hub, sender, users := ca.Issue("hub"), ca.Issue("sender"), dictionary(t, "other:x\r\n\r\n sender : pass:wörd \r\n")
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		for name, c := range map[string]struct{ protocol, listens, dials string }{
			"tcp":             {"tcp", "", ""},
			"unix":            {"unixsock-stream", "", ""},
			"tls":             {"tls", ca.Link(hub, false), ca.Link(sender, false)},
			"mutual_tls":      {"tls", ca.Link(hub, true), ca.Link(sender, true)},
			"password":        {"tcp", users, login("sender", "pass:wörd")},
			"both":            {"tls", ca.Link(hub, true) + "," + users, ca.Link(sender, true) + "," + login("sender", "pass:wörd")},
			"no_priorities":   {"tcp", "", "unicast: {qos: {enabled: false}}"},
			"small_batches":   {"tcp", "link: {tx: {batch_size: 1024}}", ""},
			"narrow_sequence": {"tcp", "link: {tx: {batch_size: 512}}", `link: {tx: {sequence_number_resolution: "8bit"}}`},
			"compression":     {"tcp", "", "unicast: {compression: {enabled: true}}"},
		} {
			run(t, name, func(t *testing.T) {
				endpoint := endpointOf(t, c.protocol)
				a := listener.open(t, api.Options{Listen: endpoint, File: transport(t, c.listens)})
				b := dialler.open(t, api.Options{Mode: "client", Connect: endpoint, File: transport(t, c.dials)})
				exchange(t, "up", b, a)
				exchange(t, "down", a, b)
				eventually(t, "each side to count one connection", func() bool { return a.Network().Connections == 1 && b.Network().Connections == 1 })
				if got := a.Network().CertificateExpiry; got.Equal(hub.Expiry) != (c.protocol == "tls") {
					t.Errorf("the certificate expires at %v", got)
				}
			})
		}
	})
}

func TestAClientThatIsKeptOutIsToldSo(t *testing.T) {
	ca, other := testcert.New(t), testcert.New(t)
	hub, sender, users := ca.Issue("hub"), ca.Issue("sender"), dictionary(t, "sender:hunter2\n")
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		for name, c := range map[string]struct{ protocol, listens, dials string }{
			"no_password":         {"tcp", users, ""},
			"wrong_password":      {"tcp", users, login("sender", "hunter3")},
			"unknown_user":        {"tcp", users, login("stranger", "hunter2")},
			"no_dictionary":       {"tcp", login("sender", "hunter2"), login("sender", "hunter2")},
			"no_certificate":      {"tls", ca.Link(hub, true), ca.Link(sender, false)},
			"foreign_certificate": {"tls", ca.Link(hub, true), ca.Link(other.Issue("sender"), true)},
			"foreign_hub":         {"tls", ca.Link(other.Issue("hub"), false), ca.Link(sender, false)},
			"expired_hub":         {"tls", ca.Link(ca.IssueUntil("hub", time.Now().Add(-time.Hour)), false), ca.Link(sender, false)},
		} {
			run(t, name, func(t *testing.T) {
				endpoint := endpointOf(t, c.protocol)
				listener.open(t, api.Options{Hub: true, Listen: endpoint, File: transport(t, c.listens)})
				_, err := dialler.try(api.Options{Mode: "client", Connect: endpoint, File: transport(t, c.dials)})
				if !errors.Is(err, api.ErrTurnedAway) || errors.Is(err, api.ErrUnreachable) || strings.Contains(err.Error(), "hunter") {
					t.Errorf("got %v", err)
				}
			})
		}
	})
}

func TestTheHubsNameIsCheckedUnlessTheEndpointSaysNot(t *testing.T) {
	ca, other := testcert.New(t), testcert.New(t)
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		_, port, _ := net.SplitHostPort(hubproc.FreeAddress(t))
		endpoint := "tls/127.0.0.2:" + port // the certificate is for 127.0.0.1
		listener.open(t, api.Options{Listen: []string{endpoint}, File: ca.ZenohFile(ca.Issue("hub"), false)})
		trusting, unchecked := endpoint+"#root_ca_certificate_file=", ";verify_name_on_connect=false"
		for _, refused := range []string{trusting + ca.CertificateFile, trusting + other.CertificateFile + unchecked} {
			if _, err := dialler.try(api.Options{Mode: "client", Connect: []string{refused}}); !errors.Is(err, api.ErrTurnedAway) {
				t.Errorf("%s: got %v", refused, err)
			}
		}
		dialler.open(t, api.Options{Mode: "client", Connect: []string{trusting + ca.CertificateFile + unchecked}})
	})
}

func TestAClosedPortAndATakenOneAreNamed(t *testing.T) {
	eachEngine(t, func(t *testing.T, e engine) {
		for _, endpoint := range [][]string{tcp(t), endpointOf(t, "unixsock-stream")} {
			_, err := e.try(api.Options{Mode: "client", Connect: endpoint})
			if !errors.Is(err, api.ErrUnreachable) || !strings.Contains(err.Error(), endpoint[0]) {
				t.Errorf("got %v", err)
			}
		}
		taken := must(net.Listen("tcp", "127.0.0.1:0"))
		defer func() { _ = taken.Close() }()
		_, err := e.try(api.Options{Listen: []string{"tcp/" + taken.Addr().String()}})
		if text := fmt.Sprint(err); !strings.Contains(text, taken.Addr().String()) || !strings.Contains(text, "already in use") || strings.Contains(text, ".rs") {
			t.Errorf("got %v", err)
		}
	})
}

func TestADialledLinkComesBackWithItsDeclarationsAndIsReported(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		for _, mode := range []string{"client", "peer"} {
			run(t, mode, func(t *testing.T) {
				endpoint, logPath := endpointOf(t, "tcp"), testcert.File(t, "")
				hub := listener.open(t, api.Options{Listen: endpoint})
				s := dialler.open(t, api.Options{Mode: mode, Connect: endpoint, Log: logTo(t, logPath)})
				got := make(chan api.Sample, 1)
				must(s.Serve("q", answer("still here")))
				subscribe(t, hub, s, "down", collect(got))
				changes, _ := watch(s, "up")
				must(hub.Subscribe("up", ignore))
				wantChange(t, changes, true)
				eventually(t, "the uplink to be up", func() bool { return s.Network().Uplinks[0] == api.Uplink{Endpoint: endpoint[0], Up: true} })

				check(t, hub.Close())
				wantChange(t, changes, false)
				eventually(t, "the loss to be shown and logged", func() bool {
					uplink, log := s.Network().Uplinks[0], string(must(os.ReadFile(logPath)))
					return !uplink.Up && errors.Is(uplink.Cause, api.ErrUnreachable) && strings.Contains(log, "WARN") && strings.Contains(log, endpoint[0])
				})

				hub = listener.open(t, api.Options{Listen: endpoint})
				must(hub.Subscribe("up", ignore))
				wantChange(t, changes, true)
				eventually(t, "the queryable to be back", func() bool { return len(get(t, hub, api.Request{Key: "q"})) == 1 })
				back, _ := watch(hub, "down")
				wantChange(t, back, true)
				check(t, hub.Put([]byte("down"), nil, nil, api.QoS{Block: true}))
				next(t, got)
			})
		}
	})
}

func TestConnectionsOverTheLimitAreRefusedUntilOneLeaves(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		client := api.Options{Mode: "client", Connect: tcp(t)}
		listener.open(t, api.Options{Listen: client.Connect, MaxConnections: 2})
		dialler.open(t, client)
		second := dialler.open(t, client)
		if _, err := dialler.try(client); !errors.Is(err, api.ErrTurnedAway) {
			t.Fatalf("the third got %v", err)
		}
		check(t, second.Close())
		eventually(t, "a place to be free", func() bool {
			s, err := dialler.try(client)
			return err == nil && s.Close() == nil
		})
	})
}

// longestStandstill watches the process until stop, which returns the longest that it went without running.
func longestStandstill() (stop func() time.Duration) {
	result, last := make(chan time.Duration), time.Now()
	var stopped atomic.Bool
	go func() {
		var longest time.Duration
		for done := false; !done; {
			done = stopped.Load()
			time.Sleep(20 * time.Millisecond)
			now := time.Now()
			longest, last = max(longest, now.Sub(last)), now
		}
		result <- longest
	}()
	return func() time.Duration {
		stopped.Store(true)
		return <-result
	}
}

// libzenohc knows only real time. A process that stands still sends no keep-alive, and rightly loses
// its link, so a trial in which that was seen to happen shows nothing.
func TestAnIdleLinkOutlastsItsLease(t *testing.T) {
	eachPairing(t, func(t *testing.T, listener, dialler engine) {
		const lease = 2 * time.Second
		file := transport(t, fmt.Sprintf("link: {tx: {lease: %d}}", lease.Milliseconds()))
		for range 5 {
			endpoint, stop := tcp(t), longestStandstill()
			hub := listener.open(t, api.Options{Listen: endpoint, File: file})
			must(dialler.open(t, api.Options{Mode: "client", Connect: endpoint, File: file}).Subscribe("a", ignore))
			changes, _ := watch(hub, "a")
			wantChange(t, changes, true)
			time.Sleep(lease * 3 / 2)
			stood := stop()
			if len(changes) == 0 {
				return
			}
			if stood < lease/2 {
				t.Fatal("the link was closed")
			}
			t.Logf("the link was closed, and the process had stood still for %v", stood)
		}
		t.Error("the process stood still in every trial")
	})
}
