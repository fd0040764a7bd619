// What to collect, as the user gave it, and the checks made before anything is opened.

package collect

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Options are the settings of Run and Rebuild.
type Options struct {
	DB               string
	Nodes            []Node
	Once, Confirm    bool
	Interval         time.Duration
	Timeout          time.Duration // Timeout is the longest that a node may go without progress.
	RecordBytesMax   int64
	SnapshotBytesMax int64
	Log              *slog.Logger
}

// Node says how to reach one node, and what to ask it for.
type Node struct {
	URL       string
	Name      string // Name is its node_id. The default is the URL.
	TokenFile string
	CAFile    string
	Types     string // Types is a list with commas.
	Category  string
}

// DefaultOptions returns the defaults, with no database and no node.
func DefaultOptions() Options {
	return Options{
		Interval:         time.Minute,
		Timeout:          30 * time.Second,
		RecordBytesMax:   16 << 20,
		SnapshotBytesMax: 32 << 30,
		Log:              slog.Default(),
	}
}

// ErrSettings is wrapped by the error for a mistake in Options. Nothing was touched.
var ErrSettings = errors.New("wrong settings")

// clients checks the options whole, and returns a client for each node.
func (o Options) clients() ([]*client, error) {
	var mistakes []error
	require := func(ok bool, problem string) {
		if !ok {
			mistakes = append(mistakes, errors.New(problem))
		}
	}
	require(o.DB != "", "--db is required")
	require(len(o.Nodes) > 0, "--node is required")
	require(o.Interval > 0, "--interval must be above 0")
	require(o.Timeout > 0, "--timeout must be above 0")
	require(o.RecordBytesMax >= 1<<10 && o.RecordBytesMax <= 512<<20, "--max-record must be from 1KiB to 512MiB")
	require(o.SnapshotBytesMax > 0, "--max-snapshot must be above 0")

	var clients []*client
	seen := map[string]bool{}
	for i, node := range o.Nodes {
		c, err := newClient(node, o)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("node %d: %w", i+1, err))
			continue
		}
		require(!seen[c.nodeID], fmt.Sprintf("node %q is given twice: drop one, or give each a --name", c.nodeID))
		seen[c.nodeID] = true
		clients = append(clients, c)
	}
	if len(mistakes) > 0 {
		return nil, fmt.Errorf("%w: %w", ErrSettings, errors.Join(mistakes...))
	}
	return clients, nil
}

// parseURL returns a node's address in the one spelling that serves as its default id.
// Its errors never quote the address, which may hold a secret.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return nil, errors.New("--node must be a URL such as http://HOST:PORT or https://HOST")
	case u.User != nil:
		return nil, errors.New("--node must hold no user or password: use --token-file")
	case strings.ContainsAny(text, "?#"):
		return nil, errors.New("--node must hold no query: use --token-file, --types and --category")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

// parseTypes returns a list of event types in one spelling, so that retyping it is no change of filter.
func parseTypes(list string) (string, error) {
	types := strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " "))
	for _, name := range types {
		if name != "create" && name != "update" && name != "delete" {
			return "", fmt.Errorf("--types: %q is not create, update or delete", name)
		}
	}
	slices.Sort(types)
	return strings.Join(slices.Compact(types), ","), nil
}
