// The default verb: collect.

package main

import (
	"context"
	"io"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimcollect/internal/collect"
)

var collectVerb = verb{
	help: `Mirror the records of NHSP nodes, slimhubs or others, into one SQLite file.

Usage:
  slimcollect --db FILE --node URL [--node URL...] [--once] [--interval 60s] [--confirm]
  slimcollect rebuild --db FILE --node URL    replace one node's rows
  slimcollect status --db FILE                each node's lag and last error

--name, --token-file, --ca, --types and --category describe the --node before them.
Ahead of the first --node, they apply to all.

--confirm sends DELETE for each record once it is in the database. That drains a slimhub.
On any other node it DELETES THE RECORD.

Examples:
  slimcollect --db fleet.db --node http://127.0.0.1:7448 --once
  slimcollect --db fleet.db --confirm --ca ca.pem \
      --node https://edge-a:7448 --name a --token-file a.token \
      --node https://edge-b:7448 --name b --token-file b.token

Exit status: 0 done, 1 failed, 2 wrong usage.
`,
	declare: func(flags *pflag.FlagSet, _, stderr io.Writer) func(context.Context) error {
		o := declareOptions(flags, stderr)
		flags.BoolVar(&o.Once, "once", false, "catch up with every node, then exit")
		flags.DurationVar(&o.Interval, "interval", o.Interval, "wait this `TIME` after catching up with a node")
		flags.BoolVar(&o.Confirm, "confirm", false, "DELETE from every node what has been committed")
		return func(ctx context.Context) error { return collect.Run(ctx, *o) }
	},
}
