// HTTP requests to one node. What the answers mean is answer.go's job.

package collect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"slimhub/internal/bearer"
)

const (
	ringIDHeader     = "Slimhub-Ring-Id"
	instanceIDHeader = "Slimhub-Instance-Id"
	// smallBytesMax bounds the headers, the body of an error, and the answer to a DELETE.
	smallBytesMax = 16 << 10
)

type client struct {
	nodeID          string
	base            *url.URL
	token           string
	types, category string
	timeout         time.Duration
	transport       *http.Transport
}

func newClient(node Node, o Options) (*client, error) {
	base, err := parseURL(node.URL)
	if err != nil {
		return nil, err
	}
	c := &client{nodeID: cmp.Or(node.Name, base.String()), base: base, category: node.Category, timeout: o.Timeout}
	c.types, err = parseTypes(node.Types)
	if err != nil {
		return nil, err
	}
	if node.TokenFile != "" {
		c.token, err = bearer.ReadFile(node.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
	}
	c.transport = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        &tls.Config{},
		TLSHandshakeTimeout:    o.Timeout,
		MaxIdleConnsPerHost:    confirmsAtOnce,
		IdleConnTimeout:        5 * time.Second,
		MaxResponseHeaderBytes: smallBytesMax,
	}
	if node.CAFile != "" {
		pem, err := os.ReadFile(node.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
		c.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !c.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca: %s holds no PEM certificate", node.CAFile)
		}
	}
	return c, nil
}

// exposesToken reports whether the token would cross a network unencrypted.
func (c *client) exposesToken() bool {
	ip, _ := netip.ParseAddr(c.base.Hostname())
	return c.token != "" && c.base.Scheme == "http" && !ip.IsLoopback() && c.base.Hostname() != "localhost"
}

// query returns the parameters that both kinds of read share.
func (c *client) query(since int64) url.Values {
	query := url.Values{"since": {strconv.FormatInt(since, 10)}}
	if c.category != "" {
		query.Set("category", c.category)
	}
	return query
}

func (c *client) snapshot(ctx context.Context, sinceMs int64) (*answer, error) {
	return c.do(ctx, http.MethodGet, "/sync/snapshot?"+c.query(sinceMs).Encode())
}

func (c *client) events(ctx context.Context, sinceSeq int64, limit int) (*answer, error) {
	query := c.query(sinceSeq)
	query.Set("limit", strconv.Itoa(limit))
	if c.types != "" {
		query.Set("types", c.types)
	}
	return c.do(ctx, http.MethodGet, "/sync/events?"+query.Encode())
}

// delete returns nil once the ring that the record came from has confirmed it.
func (c *client) delete(ctx context.Context, recordID, ringID string) error {
	segment := url.PathEscape(recordID)
	if recordID == "." || recordID == ".." {
		segment = strings.Repeat("%2E", len(recordID))
	}
	a, err := c.do(ctx, http.MethodDelete, "/record/"+segment)
	if err != nil {
		return err
	}
	defer a.close()
	body, err := io.ReadAll(io.LimitReader(a, smallBytesMax))
	if err != nil {
		return explain(err)
	}
	var result struct{ Success bool }
	if json.Unmarshal(body, &result) != nil || !result.Success {
		return &refusal{status: http.StatusOK, cause: `the answer is not {"success":true}`}
	}
	if a.ringID != ringID {
		return errors.New("the node's ring identity has changed")
	}
	return nil
}

// do returns the body of a 200, or an error. It goes straight to the transport,
// which follows no redirect: the token reaches the address given and no other.
func (c *client) do(ctx context.Context, method, target string) (*answer, error) {
	a, ctx := watch(ctx, c.timeout)
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+target, nil)
	if err != nil {
		a.close()
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "slimcollect")
	request.Header["Idempotency-Key"] = nil // not sent; lets net/http retry a DELETE on a stale connection
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	// With the gzip of net/http, unpacking took over half of a load's time.
	response, err := gzhttp.Transport(c.transport, gzhttp.TransportEnableZstd(false)).RoundTrip(request)
	if err != nil {
		a.close()
		return nil, err
	}
	a.begin(response)
	if response.StatusCode != http.StatusOK {
		defer a.close()
		return nil, c.refusalOf(response, a)
	}
	return a, nil
}

// A refusal is an answer by which the node did not do what was asked.
type refusal struct {
	status     int
	cause      string
	retryAfter time.Duration
	failedRead bool // failedRead says that the node is a slimhub, and that its disk is the cause.
}

func (r *refusal) Error() string {
	return fmt.Sprintf("HTTP %d %s: %s", r.status, http.StatusText(r.status), r.cause)
}

// busy reports whether the node asks to be tried again soon.
func (r *refusal) busy() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests
}

func (c *client) refusalOf(response *http.Response, body io.Reader) *refusal {
	r := &refusal{status: response.StatusCode}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	r.retryAfter = time.Duration(seconds) * time.Second

	text, _ := io.ReadAll(io.LimitReader(body, smallBytesMax)) // the status says enough if this fails
	var named struct{ Error, Message string }
	_ = json.Unmarshal(text, &named)
	r.failedRead = named.Error == "io" && response.Header.Get(ringIDHeader) != ""
	switch {
	case r.status/100 == 3:
		r.cause = "redirects are not followed; give --node the final address"
	case r.status == http.StatusUnauthorized:
		r.cause = "the token is missing or wrong; check this node's --token-file"
	case named.Error != "" || named.Message != "":
		r.cause = c.quote(strings.Trim(named.Error+": "+named.Message, ": "))
	default:
		r.cause = "the answer is not a JSON error but " + c.quote(response.Header.Get("Content-Type"))
	}
	return r
}

// quote makes a node's own words safe to log. It redacts before it cuts, or half a token could stay.
func (c *client) quote(text string) string { return fmt.Sprintf("%.200q", c.redact(text)) }

func (c *client) redact(text string) string {
	if c.token == "" {
		return text
	}
	return strings.ReplaceAll(text, c.token, "[token]")
}
