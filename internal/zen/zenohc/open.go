//go:build cgo && !purego && !goengine

// Opening a session, and finding out why a link cannot be had, which libzenohc does not say.

package zenohc

// #include "fast.h"
import "C"

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eclipse-zenoh/zenoh-go/zenoh"

	"slimhub/internal/zen/api"
	"slimhub/internal/zen/config"
)

const (
	probeTimeout = 2 * time.Second
	// refusalWait is how long a probe listens. Under TLS 1.3 a server refuses a certificate only after the client's handshake has ended.
	refusalWait = 300 * time.Millisecond
)

// crashesOnUnnamed says that this libzenohc aborts when it is shown a certificate with no common name.
const crashesOnUnnamed = C.ZENOH_C_MAJOR == 1 && C.ZENOH_C_MINOR < 9

var errUnnamed = errors.New("its certificate has no common name, which would crash libzenohc: issue one with a name")

// Open opens a session. A peer or router goes on trying its Connect endpoints in the
// background, so success does not mean that anyone is there.
func Open(o api.Options) (*Session, error) {
	startZenoh(libraryThreads)
	c, z, err := configure(o)
	if err != nil {
		return nil, err
	}
	s := &Session{Settings: c.Settings, declared: map[*api.Declaration]struct{}{}}
	if err := s.open(c, z); err != nil {
		var names []string
		for _, e := range slices.Concat(c.Listeners, c.Uplinks) {
			names = append(names, e.Name)
		}
		return nil, fmt.Errorf("open Zenoh on %s: %w", strings.Join(names, ", "), err)
	}
	s.c = (*C.z_owned_session_t)(sessionGetInner(&s.zenoh))
	s.links = watchLinks(c, o.Log, s.neighbours)
	return s, nil
}

func (s *Session) open(c *config.Config, z zenoh.Config) error {
	if err := checkServerNames(c.Uplinks); err != nil {
		return err
	}
	try := func() error {
		return call(func() (err error) {
			s.zenoh, err = zenoh.Open(z, nil)
			return err
		})
	}
	started := time.Now()
	err := try()
	if err == nil {
		return nil
	}
	if c.Mode != "client" || len(c.Uplinks) == 0 || slices.ContainsFunc(c.Uplinks, cannotProbe) {
		return redact(c, err)
	}
	timedOut := time.Since(started) > 2*probeTimeout
	causes := probeAll(c.Uplinks, refusalWait)
	if !slices.Contains(causes, nil) {
		return errors.Join(causes...)
	}
	if timedOut {
		return errors.New("it accepts connections, and does not answer")
	}
	if err := try(); err == nil { // it began to listen between the first try and the probe
		return nil
	}
	return api.ErrTurnedAway
}

// checkServerNames sees each TLS server's certificate before libzenohc does.
func checkServerNames(uplinks []config.Endpoint) error {
	secured := slices.DeleteFunc(slices.Clone(uplinks), func(e config.Endpoint) bool { return e.Protocol != "tls" })
	if crashesOnUnnamed && slices.Contains(probeAll(secured, 0), errUnnamed) {
		return errUnnamed
	}
	return nil
}

func cannotProbe(e config.Endpoint) bool { return e.Network == "udp" }

func probeAll(endpoints []config.Endpoint, wait time.Duration) []error {
	causes := make([]error, len(endpoints))
	var probes sync.WaitGroup
	for i, e := range endpoints {
		probes.Go(func() { causes[i] = probe(context.Background(), e, wait) })
	}
	probes.Wait()
	return causes
}

// probe connects as far as it can without speaking Zenoh, and returns what stopped it, if anything did.
func probe(ctx context.Context, e config.Endpoint, refusalWait time.Duration) error {
	ctx, cancel := api.WithRunningTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, e.Network, e.Address)
	if failed, ok := errors.AsType[*net.OpError](err); ok && ctx.Err() != nil {
		failed.Err = os.ErrDeadlineExceeded // in place of "canceled"
	}
	if err != nil {
		return fmt.Errorf("%w: %w", api.ErrUnreachable, err)
	}
	defer func() { _ = conn.Close() }()
	if e.TLS == nil {
		return nil
	}
	secured := tls.Client(conn, e.TLS)
	defer func() { _ = secured.Close() }()
	err = secured.HandshakeContext(ctx)
	if err == nil && crashesOnUnnamed && secured.ConnectionState().PeerCertificates[0].Subject.CommonName == "" {
		return errUnnamed
	}
	if err == nil {
		_ = secured.SetReadDeadline(time.Now().Add(refusalWait))
		_, err = secured.Read(make([]byte, 1))
	}
	if err == nil || os.IsTimeout(err) || errors.Is(err, context.Canceled) {
		return nil
	}
	return fmt.Errorf("%w: TLS: %w", api.ErrTurnedAway, err)
}

// neighbours counts the peers and routers that have finished a handshake. libzenohc does not list clients.
func (s *Session) neighbours() int {
	if !s.inUse.TryRLock() {
		return 0
	}
	defer s.inUse.RUnlock()
	peers, _ := s.zenoh.PeersZId()
	routers, _ := s.zenoh.RoutersZId()
	return len(peers) + len(routers)
}
