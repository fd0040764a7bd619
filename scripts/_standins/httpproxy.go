// Package httpproxy stands in for the reading of HTTP_PROXY and its like. Only net/http's client
// does that, and the hub has none.
package httpproxy

import (
	"errors"
	"net/url"
)

type Config struct{}

func FromEnvironment() *Config { return nil }

func (*Config) ProxyFunc() func(*url.URL) (*url.URL, error) {
	return func(*url.URL) (*url.URL, error) {
		return nil, errors.New("this program was built without an HTTP client")
	}
}
