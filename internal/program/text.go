// This file spells what every program shows a user: messages, sizes and the list of flags.

package program

import (
	"os"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

const helpColumns = 100

// PrintErr writes to [Stderr], so it never waits long for a reader, and never fails.
func PrintErr(text string) { _, _ = Stderr.Write([]byte(text)) }

// IsTerminal reports whether f is a terminal on which a line can be redrawn.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// Size spells a number of bytes in binary units, as in 1.5GiB.
func Size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// FlagHelp lists flags for --help.
func FlagHelp(flags *pflag.FlagSet) string {
	const clutter = "[=true|false]" // pflag adds it to every switch
	return strings.ReplaceAll(flags.FlagUsagesWrapped(helpColumns), clutter, strings.Repeat(" ", len(clutter)))
}
