// The flags that collecting and rebuilding share.

package main

import (
	"io"
	"log/slog"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/cmd/slimcollect/internal/collect"
	"slimhub/internal/program"
)

func declareOptions(flags *pflag.FlagSet, stderr io.Writer) *collect.Options {
	o := collect.DefaultOptions()
	o.Log = slog.New(slog.NewTextHandler(stderr, nil))
	flags.StringVar(&o.DB, "db", "", "the SQLite `FILE`, created if need be")

	// A node's flag applies to the --node before it. Ahead of the first, it applies to all.
	var common collect.Node
	flags.Func("node", "a node's base `URL`; the next five flags describe it", func(url string) error {
		node := common
		node.URL = url
		o.Nodes = append(o.Nodes, node)
		return nil
	})
	nodeFlag := func(name, usage string, field func(*collect.Node) *string) {
		flags.Func(name, usage, func(value string) error {
			node := &common
			if len(o.Nodes) > 0 {
				node = &o.Nodes[len(o.Nodes)-1]
			}
			*field(node) = value
			return nil
		})
	}
	nodeFlag("name", "the `NAME` in its node_id column (default: its URL)", func(n *collect.Node) *string { return &n.Name })
	nodeFlag("token-file", "a `FILE` that holds its bearer token", func(n *collect.Node) *string { return &n.TokenFile })
	nodeFlag("ca", "a PEM `FILE` to trust for it, in place of the system's CAs", func(n *collect.Node) *string { return &n.CAFile })
	nodeFlag("types", "follow only this `LIST` of create, update, delete", func(n *collect.Node) *string { return &n.Types })
	nodeFlag("category", "take only the category `NAME` (a slimhub has none)", func(n *collect.Node) *string { return &n.Category })

	flags.DurationVar(&o.Timeout, "timeout", o.Timeout, "give up on a request that makes no progress for this `TIME`")
	flags.Var((*size)(&o.RecordBytesMax), "max-record", "refuse a record over this `SIZE`, as JSON")
	flags.Var((*size)(&o.SnapshotBytesMax), "max-snapshot", "refuse a snapshot over this `SIZE`")
	return &o
}

// A size is a count of bytes, written as 16M, 16MB or 16MiB, which are all the same.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return program.Size(int64(*s)) }

func (s *size) Set(text string) error {
	bytes, err := units.RAMInBytes(text)
	*s = size(bytes)
	return err
}
