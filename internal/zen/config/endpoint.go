// Endpoints: protocol/address?metadata#name=value;name=value.

package config

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slimhub/internal/zen/api"
)

// An Endpoint is somewhere to listen or to dial.
type Endpoint struct {
	// Text is the endpoint as the user gave it, perhaps with a private key. Name has no options, so it is safe to log.
	Text, Name string
	// Protocol, once Load has passed it, is tcp, tls or unixsock-stream.
	Protocol string
	// Network and Address are as package net takes them.
	Network, Address string

	// TLS is ready for tls.Server or tls.Client, or is nil.
	TLS *tls.Config
	// Mutual has the dialling side show a certificate too.
	Mutual bool
	// CloseOnExpiry closes a link when the other side's certificate expires.
	CloseOnExpiry bool
	// AnyName lets the dialled side's certificate be for any host.
	AnyName bool
	// Unnamed says that the certificate which this side shows has no common name.
	Unnamed bool

	host, metadata string
	options        map[string]string
}

const unixProtocol = "unixsock-stream"

var ipProtocols = []string{"tcp", "tls", "quic", "udp", "ws"}

// parseEndpoints also returns each as it may be shown. That list is never nil.
func parseEndpoints(texts []string) (endpoints []Endpoint, shown []string, err error) {
	shown = []string{}
	for _, text := range texts {
		e, err := parseEndpoint(text)
		if err != nil {
			return nil, nil, fmt.Errorf("endpoint %q: %w", e.Name, err)
		}
		endpoints, shown = append(endpoints, e), append(shown, e.Redact(text))
	}
	return endpoints, shown, nil
}

func parseEndpoint(text string) (e Endpoint, err error) {
	locator, options, _ := strings.Cut(text, "#")
	e = Endpoint{Text: text, options: map[string]string{}}
	e.Name, e.metadata, _ = strings.Cut(locator, "?")
	e.Protocol, e.Address, _ = strings.Cut(e.Name, "/")
	for option := range strings.SplitSeq(options, ";") {
		name, value, _ := strings.Cut(option, "=")
		if earlier, repeated := e.options[name]; repeated && earlier != value {
			return e, fmt.Errorf("the option %.40q is repeated", name)
		}
		if option != "" {
			e.options[name] = value
		}
	}
	if e.Protocol == unixProtocol && e.Address != "" {
		e.Network = "unix"
		return e, nil
	}
	if !slices.Contains(ipProtocols, e.Protocol) {
		return e, fmt.Errorf("want PROTOCOL/HOST:PORT, such as %s, with one of %s, or %s/PATH",
			api.DefaultEndpoint, strings.Join(ipProtocols, ", "), unixProtocol)
	}
	host, port, err := net.SplitHostPort(e.Address)
	if err != nil {
		return e, err
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
		return e, fmt.Errorf("want a host (0.0.0.0 to listen everywhere) and a port up to 65535")
	}
	e.host, e.Network = host, "tcp"
	if e.Protocol == "quic" || e.Protocol == "udp" {
		e.Network = "udp"
	} else if address, _ := netip.ParseAddr(host); address.Is4() {
		e.Network = "tcp4" // or Go would take 0.0.0.0 to mean IPv6 as well
	}
	return e, nil
}

// Redact hides, in text, the keys and certificates that are written out in e's options.
func (e Endpoint) Redact(text string) string {
	for name, value := range e.options {
		if value != "" && (strings.HasSuffix(name, "_raw") || strings.HasSuffix(name, "_base64")) {
			text = strings.ReplaceAll(text, value, "...")
			for _, line := range strings.Fields(value) { // in case text has the line ends escaped
				if len(line) > len("CERTIFICATE-----") {
					text = strings.ReplaceAll(text, line, "...")
				}
			}
		}
	}
	return text
}

// IsLocal reports whether the endpoint is on loopback, or is a Unix socket.
func (e Endpoint) IsLocal() bool {
	address, err := netip.ParseAddr(e.host)
	return e.Protocol == unixProtocol || strings.EqualFold(e.host, "localhost") || err == nil && address.IsLoopback()
}
