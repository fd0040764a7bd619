//go:build cgo && !purego

// Endpoints and who they let in: the mistakes that Zenoh would pass over in silence.

package zenohc

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"slimhub/internal/zen/api"
)

// An endpoint is protocol/address?metadata#settings.
type endpoint struct {
	protocol, host, settings string
	port                     int
}

var ipProtocols = []string{"tcp", "tls", "quic", "udp", "ws"}

func parseEndpoint(text string) (endpoint, error) {
	locator, settings, _ := strings.Cut(text, "#")
	locator, _, _ = strings.Cut(locator, "?")
	protocol, address, _ := strings.Cut(locator, "/")
	e := endpoint{protocol: protocol, settings: settings}
	if protocol == "unixsock-stream" && address != "" {
		return e, nil
	}
	if !slices.Contains(ipProtocols, protocol) {
		return e, fmt.Errorf("endpoint %q: want PROTOCOL/HOST:PORT, such as %s, with one of %s, or unixsock-stream/PATH",
			text, api.DefaultEndpoint, strings.Join(ipProtocols, ", "))
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return e, fmt.Errorf("endpoint %q: %w", text, err)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || host == "" {
		return e, fmt.Errorf("endpoint %q: want a host (0.0.0.0 to listen everywhere) and a port up to 65535", text)
	}
	e.host, e.port = host, int(number)
	return e, nil
}

func (e endpoint) isLocal() bool {
	address, err := netip.ParseAddr(e.host)
	return e.protocol == "unixsock-stream" || strings.EqualFold(e.host, "localhost") || err == nil && address.IsLoopback()
}

// checkAccess reads the files that authentication needs, and fills in Unprotected.
func (c *config) checkAccess() error {
	for _, name := range []string{"root_ca_certificate", "listen_private_key", "listen_certificate", "connect_private_key", "connect_certificate"} {
		if path := valueOf[string](c, "transport/link/tls/"+name); path != "" {
			if _, err := os.ReadFile(path); err != nil {
				return fmt.Errorf("zenoh config: %s: %w", name, err)
			}
		}
	}
	if path := valueOf[string](c, "transport/auth/usrpwd/dictionary_file"); path != "" {
		return checkDictionary(path) // passwords guard every endpoint
	}
	mutualTLS := valueOf[bool](c, "transport/link/tls/enable_mtls")
	for _, text := range c.Listen {
		e, _ := parseEndpoint(text)
		settings := strings.Split(e.settings, ";")
		mutual := slices.Contains(settings, "enable_mtls=true") || mutualTLS && !slices.Contains(settings, "enable_mtls=false")
		certified := mutual && (e.protocol == "tls" || e.protocol == "quic")
		if !certified && !e.isLocal() {
			c.Unprotected = append(c.Unprotected, text)
		}
	}
	return nil
}

func checkDictionary(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("zenoh config: password dictionary: %w", err)
	}
	users := 0
	for i, line := range strings.Split(string(text), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		switch {
		case strings.HasPrefix(user, "\ufeff"):
			return fmt.Errorf("password dictionary %s starts with a byte order mark, which Zenoh would take for part of the user's name", path)
		case strings.TrimSpace(user) == "" || strings.TrimSpace(password) == "":
			return fmt.Errorf("password dictionary %s, line %d: want USER:PASSWORD", path, i+1)
		}
		users++
	}
	if users == 0 {
		return fmt.Errorf("password dictionary %s is empty, which would let anyone in: add a USER:PASSWORD line", path)
	}
	return nil
}
