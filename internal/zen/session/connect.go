// Making a connection to an endpoint whose name may have several addresses.

package session

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"slimhub/internal/zen/config"
)

// addressDelay is how long an address has before the next is tried beside it. It outlasts a round trip by satellite,
// so that a slow link is not dialled twice. Package net would try them in turn, with half of all the time for the first.
const addressDelay = time.Second

// Tests replace these two. The lease does the work of TCP's keep-alive.
var (
	lookUp      = net.DefaultResolver.LookupHost
	dialAddress = (&net.Dialer{KeepAlive: -1}).DialContext
)

// connect returns the first connection that is made, or else the first error.
func connect(ctx context.Context, endpoint config.Endpoint) (net.Conn, error) {
	host, port, err := net.SplitHostPort(endpoint.Address)
	if endpoint.Network == "unix" || err != nil {
		return dialAddress(ctx, endpoint.Network, endpoint.Address)
	}
	hosts, err := lookUp(ctx, host)
	if err != nil {
		return nil, err
	}
	type result struct {
		conn net.Conn
		err  error
	}
	results, returned := make(chan result), make(chan struct{})
	defer close(returned)
	for open := 0; open > 0 || len(hosts) > 0; {
		var next <-chan time.Time
		if len(hosts) > 0 {
			address := net.JoinHostPort(hosts[0], port)
			go func() {
				conn, err := dialAddress(ctx, endpoint.Network, address)
				select {
				case results <- result{conn, err}:
				case <-returned:
					if err == nil {
						_ = conn.Close() // another was quicker
					}
				}
			}()
			hosts, open, next = otherFamilyFirst(hosts), open+1, time.After(addressDelay)
		}
		select {
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			open, err = open-1, cmp.Or(err, r.err)
		case <-next:
		}
	}
	return nil, err
}

// otherFamilyFirst drops the first address, and brings forward one of the other version of IP, as RFC 8305 advises.
func otherFamilyFirst(hosts []string) []string {
	isIPv6, rest := strings.Contains(hosts[0], ":"), hosts[1:]
	if at := slices.IndexFunc(rest, func(host string) bool { return strings.Contains(host, ":") != isIPv6 }); at > 0 {
		rest[0], rest[at] = rest[at], rest[0]
	}
	return rest
}
