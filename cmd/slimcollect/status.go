// The status verb.

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/cmd/slimcollect/internal/collect"
)

var statusVerb = verb{
	help: `Show each node's lag and last error, as the database has them. No node is asked.

Usage:
  slimcollect status --db FILE [--json]

Example:
  slimcollect status --db fleet.db --json | jq '.[] | select(.state == "failing")'
`,
	declare: func(flags *pflag.FlagSet, stdout, _ io.Writer) func(context.Context) error {
		db := flags.String("db", "", "read this SQLite `FILE`")
		asJSON := flags.Bool("json", false, "print JSON in place of a table")
		return func(context.Context) error {
			if *db == "" {
				return fmt.Errorf("%w: --db is required", collect.ErrSettings)
			}
			nodes, err := collect.Status(*db)
			if err != nil {
				return err
			}
			if *asJSON {
				return json.NewEncoder(stdout).Encode(nodes)
			}
			return printTable(stdout, nodes)
		}
	},
}

func printTable(stdout io.Writer, nodes []collect.NodeStatus) error {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NODE\tSTATE\tRECORDS\tLAST SEQ\tLAG\tOWED\tRESETS\tLAST SUCCESS\tLAST ERROR")
	for _, n := range nodes {
		success := "never"
		if n.LastSuccessAt != 0 {
			success = units.HumanDuration(time.Since(time.UnixMilli(n.LastSuccessAt))) + " ago"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s\n",
			n.NodeID, n.State, n.Records, n.LastSeq, n.Lag, n.Owed, n.Resets, success, cmp.Or(n.LastError, "-"))
	}
	return table.Flush()
}
