// The rebuild verb.

package main

import (
	"context"
	"io"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimcollect/internal/collect"
)

var rebuildVerb = verb{
	help: `Replace one node's rows with what the node holds now. If that fails, the old rows stay.

Usage:
  slimcollect rebuild --db FILE --node URL [--force]

Describe the node as when collecting it: the same --name, --types and --category.
A node that was ever collected with --confirm no longer holds what was confirmed,
so it is refused without --force.

Example:
  slimcollect rebuild --db fleet.db --node https://edge-a:7448 --name a --token-file a.token
`,
	declare: func(flags *pflag.FlagSet, _, stderr io.Writer) func(context.Context) error {
		o := declareOptions(flags, stderr)
		force := flags.Bool("force", false, "rebuild even if that drops the only copy of confirmed records")
		return func(ctx context.Context) error { return collect.Rebuild(ctx, *o, *force) }
	},
}
