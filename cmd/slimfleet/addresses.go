// Reading addresses, and choosing where to listen when none is given.

package main

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPort  = "7447"
	hostBytesMax = 253
)

// hostName wants more than digits in the last label, so that a port alone or a mistyped address is not issued to every member.
var hostName = regexp.MustCompile(`^(\w[\w-]*\.)*(\d+[A-Za-z_-]|[A-Za-z_])[\w-]*$`)

// tlsEndpoints reads each HOST, HOST:PORT or tls/HOST:PORT, and returns it in the last form.
func tlsEndpoints(texts []string) (endpoints []string, _ error) {
	for _, text := range texts {
		address := strings.TrimPrefix(text, "tls/")
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.Trim(address, "[]"), defaultPort
		}
		if !isPort(port) || net.ParseIP(host) == nil && (len(host) > hostBytesMax || !hostName.MatchString(host)) {
			return nil, fmt.Errorf("%.80q is not HOST:PORT or tls/HOST:PORT; a fleet's links are always TLS", text)
		}
		if endpoint := "tls/" + net.JoinHostPort(host, port); !slices.Contains(endpoints, endpoint) {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func splitEndpoint(endpoint string) (host string, ip netip.Addr, port string) {
	host, port, _ = net.SplitHostPort(strings.TrimPrefix(endpoint, "tls/")) // it came from tlsEndpoints
	ip, _ = netip.ParseAddr(host)                                           // a name has none
	return host, ip, port
}

func isEverywhere(endpoint string) bool {
	_, ip, _ := splitEndpoint(endpoint)
	return ip.IsUnspecified()
}

// listenEndpoints is those given, or else every address of the machine, on the port that members dial.
// A fleet that dials loopback is served only there.
func listenEndpoints(given, routers []string) ([]string, error) {
	if len(given) > 0 {
		endpoints, err := tlsEndpoints(given)
		if err != nil {
			return nil, usageErrorf("--listen: %w", err)
		}
		return endpoints, nil
	}
	host, ip, port := splitEndpoint(routers[0])
	if host != "localhost" && !ip.IsLoopback() {
		host = "::"
	}
	return []string{"tls/" + net.JoinHostPort(host, port)}, nil
}

// httpAddress reads PORT, :PORT or HOST:PORT. With no host it is loopback, since the page asks for no password.
func httpAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	if !isPort(port) {
		return "", usageErrorf("--http: %.80q is not PORT or HOST:PORT", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
