// The node's settings, and the files that they name.

package nhsp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"slimhub/hub"
	"slimhub/internal/bearer"
)

// Options say where the node listens, and how it is protected.
type Options struct {
	Addr              string
	TokenFile         string // TokenFile is required unless Addr is loopback.
	CertFile, KeyFile string // CertFile and KeyFile together turn TLS on.
	Log               *slog.Logger
}

// Check reports every mistake, as joined [hub.OptionError]s. It reads the files named, and opens no socket.
func Check(o Options) error {
	_, _, err := o.credentials()
	return err
}

func (o Options) credentials() (token string, secure *tls.Config, err error) {
	var mistakes []error
	mistake := func(flag string, problem any) {
		mistakes = append(mistakes, &hub.OptionError{Option: flag, Problem: fmt.Sprint(problem)})
	}
	if _, _, err := net.SplitHostPort(o.Addr); err != nil {
		mistake("nhsp", err)
	} else if o.TokenFile == "" && !isLoopback(o.Addr) {
		mistake("nhsp-token-file", "required, since "+o.Addr+" is not a loopback address")
	}
	if o.TokenFile != "" {
		token, err = bearer.ReadFile(o.TokenFile)
		if err != nil {
			mistake("nhsp-token-file", err)
		}
	}
	switch {
	case o.CertFile != "" && o.KeyFile != "":
		certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			mistake("nhsp-cert", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
	case o.CertFile != "":
		mistake("nhsp-key", "required with a certificate")
	case o.KeyFile != "":
		mistake("nhsp-cert", "required with a key")
	}
	return token, secure, errors.Join(mistakes...)
}

func isLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
