// The manual's tables of flags, made from what the programs print for --help.

package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slimhub/internal/testing/hubproc"
	"slimhub/internal/testing/manual"
)

// helpFlag matches a flag, its placeholder and its help, which may go on over lines that are indented further.
var helpFlag = regexp.MustCompile(`(?m)^  (?:-\w, |    )(--[\w-]+(?: \w+)?) +(\S.*(?:\n {8,}\S.*)*)`)

func TestManualTablesOfFlags(t *testing.T) {
	t.Parallel()
	for program, verbs := range map[string][]string{
		"slimhub":     {"send", "recv", "status", "pending", "drop", "losses", "verify", "inspect", "give-up", "new-id"},
		"slimrelay":   {"follow", "send", "recv", "status"},
		"slimfleet":   {"init", "add", "serve", "zenohd"},
		"slimcollect": {"", "status", "rebuild"},
	} {
		rows := [][]string{{"Flag", "Verbs", "Meaning"}}
		for _, verb := range verbs {
			help, err := exec.Command(hubproc.Build(t, "slimhub/cmd/"+program), strings.Fields(verb+" --help")...).CombinedOutput()
			_, list, _ := strings.Cut(string(help), "Flags:")
			flags := helpFlag.FindAllStringSubmatch(list, -1)
			if err != nil || len(flags) == 0 {
				t.Fatalf("%s %s --help: %v\n%s", program, verb, err, help)
			}
			for _, match := range flags {
				row := []string{"`" + match[1] + "`", verb, strings.Join(strings.Fields(match[2]), " ")}
				if verb == "" {
					row[1] = "(none)"
				}
				if same := slices.IndexFunc(rows, func(r []string) bool { return r[0] == row[0] && r[2] == row[2] }); same >= 0 {
					rows[same][1] += ", " + row[1]
				} else if match[1] != "--help" {
					rows = append(rows, row)
				}
			}
		}
		manual.Table(t, "reference/commands.md", program, rows)
	}
}
