// The verbs that make, change and show a fleet's folder.

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"
	"github.com/xhit/go-str2duration/v2"

	"slimhub/cmd/slimfleet/internal/folder"
)

func setupInit(flags *pflag.FlagSet) action {
	routers := flags.StringSlice("router", nil, "`ADDRESS` that members dial, as HOST:PORT; repeat it for several routers")
	return func(_ context.Context, dir string, _ []string) error {
		if len(*routers) == 0 {
			return usageErrorf("init needs --router, such as --router router.example:%s", defaultPort)
		}
		endpoints, err := tlsEndpoints(*routers)
		if err != nil {
			return usageErrorf("--router: %w", err)
		}
		for _, endpoint := range endpoints {
			if isEverywhere(endpoint) {
				return usageErrorf("--router: no member can dial %s: give the name or address by which they reach the router", endpoint)
			}
		}
		if err := folder.Init(dir, endpoints); err != nil {
			return err
		}
		return printOut("made a fleet in %s, whose members will dial %s\n", dir, strings.Join(endpoints, " and "))
	}
}

func setupAdd(flags *pflag.FlagSet) action {
	var r folder.Request
	flags.StringVar((*string)(&r.Role), "role", "", "`ROLE` of the machine: edge, consumer or monitor")
	flags.BoolVar(&r.Replace, "replace", false, "give a member a new file, and make its old one worthless; it keeps its role unless told")
	expires := flags.String("expires", "", "`TIME` after which the file stops working, such as 90d (default: never)")
	return func(_ context.Context, dir string, names []string) error {
		if !slices.Contains(folder.Roles, r.Role) && (r.Role != "" || !r.Replace) {
			return usageErrorf("--role must be edge, consumer or monitor")
		}
		if flags.Changed("expires") {
			span, err := str2duration.ParseDuration(*expires)
			if err != nil || span <= 0 {
				return usageErrorf("--expires: %q is not a length of time, such as 12h or 90d", *expires)
			}
			r.Expires = time.Now().Add(span).UTC().Truncate(time.Second)
		}
		r.Names = names
		added, err := folder.Add(dir, r)
		if err != nil {
			return err
		}
		var text strings.Builder
		for _, entry := range added {
			fmt.Fprintf(&text, "wrote %s: role %s, generation %d, %s\n", folder.CredsPath(dir, entry.Name), entry.Role, entry.Generation, expiryOf(entry))
		}
		return printChange(dir, text.String())
	}
}

// expiryOf is told each time, since --replace keeps a member's role and not its expiry.
func expiryOf(entry folder.Entry) string {
	if entry.Expires.IsZero() {
		return "never expires"
	}
	return "expires " + entry.Expires.Format(time.RFC3339)
}

func setupRevoke(*pflag.FlagSet) action {
	return func(_ context.Context, dir string, names []string) error {
		if err := folder.Revoke(dir, names); err != nil {
			return err
		}
		return printChange(dir, "revoked "+strings.Join(names, ", ")+"\n")
	}
}

func printChange(dir, what string) error {
	return printOut("%sThis takes effect once the router has the new %s\n", what, folder.ListPath(dir))
}

func setupList(*pflag.FlagSet) action {
	return func(_ context.Context, dir string, _ []string) error {
		router, err := folder.OpenRouter(dir)
		if err != nil {
			return err
		}
		list, err := router.ReadList()
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(table, "NAME\tROLE\tGENERATION\tSTATE") // Flush reports a failure
		for _, entry := range list.Sorted() {
			_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", entry.Name, entry.Role, entry.Generation, stateOf(entry))
		}
		return table.Flush()
	}
}

func stateOf(entry folder.Entry) string {
	switch {
	case entry.Revoked:
		return "revoked"
	case entry.Expires.IsZero():
		return "valid"
	case time.Now().After(entry.Expires):
		return "expired"
	}
	return "valid until " + entry.Expires.Format(time.RFC3339)
}
