// This file reads and writes the values that name a place on the network.

package settings

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// address is a TCP address to listen on, or empty for none.
type address struct{ hostPort *string }

func (v address) set(text string) error {
	if text == "" || strings.EqualFold(text, "off") {
		*v.hostPort = ""
		return nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || strings.ContainsAny(text, "/ ") {
		return fmt.Errorf("%q is not an address; write HOST:PORT, like 127.0.0.1:9447, or off", text)
	}
	*v.hostPort = text
	return nil
}

func (v address) toml() string {
	if *v.hostPort == "" {
		return `"off"`
	}
	return strconv.Quote(*v.hostPort)
}

// endpoints is a list of Zenoh endpoints, parted by commas.
type endpoints struct{ list *[]string }

func (v endpoints) set(text string) error {
	var list []string
	for endpoint := range strings.SplitSeq(text, ",") {
		endpoint = strings.TrimSpace(endpoint)
		if endpoint == "" {
			continue
		}
		if err := CheckEndpoint(endpoint); err != nil {
			return err
		}
		list = append(list, endpoint)
	}
	*v.list = list
	return nil
}

func (v endpoints) toml() string {
	quoted := make([]string, len(*v.list))
	for i, endpoint := range *v.list {
		quoted[i] = strconv.Quote(endpoint)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// CheckEndpoint catches the usual slips in a Zenoh endpoint, of which Zenoh
// itself says nothing when it is one to connect to.
func CheckEndpoint(endpoint string) error {
	locator := Locator(endpoint)
	protocol, place, _ := strings.Cut(locator, "/")
	ok := place != "" && strings.Trim(protocol, "abcdefghijklmnopqrstuvwxyz-") == "" && protocol != ""
	if slices.Contains([]string{"tcp", "udp", "tls", "quic", "ws"}, protocol) {
		var hostPort string
		ok = address{&hostPort}.set(place) == nil && hostPort != ""
	}
	if !ok {
		return fmt.Errorf("%q is not a Zenoh endpoint; write PROTOCOL/HOST:PORT, like %s", locator, DefaultEndpoint)
	}
	return nil
}

// Locator returns an endpoint without its options, which may hold a secret.
func Locator(endpoint string) string {
	if i := strings.IndexAny(endpoint, "?#"); i >= 0 {
		return endpoint[:i]
	}
	return endpoint
}
