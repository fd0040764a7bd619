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
	flags.StringVar(&o.DB, "db", "", "keep the records in this SQLite `FILE`, which is created if need be")

	// A node's flag applies to the --node before it. Ahead of the first, it applies to all.
	var common collect.Node
	flags.Func("node", "read the node at this base `URL`; repeatable", func(url string) error {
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
	nodeFlag("name", "give the node this `NAME` in the node_id column (default: its URL)", func(n *collect.Node) *string { return &n.Name })
	nodeFlag("token-file", "read the node's bearer token from this `FILE`", func(n *collect.Node) *string { return &n.TokenFile })
	nodeFlag("ca", "trust the certificates in this PEM `FILE` for the node, in place of the system's", func(n *collect.Node) *string { return &n.CAFile })
	nodeFlag("types", "follow only the events in this `LIST` of create, update and delete", func(n *collect.Node) *string { return &n.Types })
	nodeFlag("category", "take only the node's category of this `NAME`; a slimhub has none", func(n *collect.Node) *string { return &n.Category })

	flags.DurationVar(&o.Timeout, "timeout", o.Timeout, "give up on a request that brings less than 4 KiB in this `TIME`")
	flags.Var((*size)(&o.RecordBytesMax), "max-record", "refuse a record whose JSON is over this `SIZE`")
	flags.Var((*size)(&o.SnapshotBytesMax), "max-snapshot", "refuse a snapshot over this `SIZE`, so that an endless one stops")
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
