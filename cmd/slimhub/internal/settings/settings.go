// Package settings turns flags, SLIMHUB_* variables and a TOML file into the
// settings of one hub. One table describes every setting; help, parsing and
// printing all follow from it. Nothing here touches the data folder.
//
// It imports hub and internal/{creds,wire,zen}. It has no lock: one goroutine loads the settings.
package settings

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"slimhub/hub"
	"slimhub/internal/zen"
)

// Settings is everything that `slimhub serve` needs to know.
type Settings struct {
	Warnings []Mistake // Warnings are about what is allowed, and probably not meant.

	HubID     string
	LogLevel  string
	LogFormat string

	Hub hub.Options

	Mode            string
	Listen, Connect []string
	Scouting        bool
	SharedKey       bool
	ZenohConfig     string
	FrameFormat     string
	MaxConnections  int
	UplinkRate      int64

	Creds string
	// Identity and Lease come from the file in Creds.
	Identity *zen.Identity
	Lease    time.Duration

	HTTP string

	NHSP, NHSPTokenFile, NHSPCert, NHSPKey string

	sources map[string]string // sources says where each flag's value was given. A default has no entry.
}

// Mistake is one thing wrong with the settings.
type Mistake struct {
	Source  string // Source is the flag, the variable, or the file and key, as the operator spelled it.
	Problem string
}

func (m Mistake) String() string { return m.Source + ": " + m.Problem }

// Mistakes is all that is wrong with the settings, one a line.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.String()
	}
	return strings.Join(lines, "\n")
}

// Blame returns a Mistake that names where the setting called flag was given.
func (s *Settings) Blame(flag, problem string) Mistake {
	if source, ok := s.sources[flag]; ok {
		return Mistake{source, problem}
	}
	return Mistake{"--" + flag + " (not set)", problem}
}

// IsSet reports whether the operator gave the setting called flag.
func (s *Settings) IsSet(flag string) bool {
	_, ok := s.sources[flag]
	return ok
}

// Logger returns a logger of the chosen level and format.
func (s *Settings) Logger(w io.Writer) *slog.Logger {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[s.LogLevel]}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// TOML returns a settings file that gives these very settings. A comment says
// where each value came from, unless it is the default.
func (s *Settings) TOML() string {
	var out strings.Builder
	section := ""
	for _, def := range table {
		inSection, key, _ := strings.Cut(def.key, ".")
		if inSection != section {
			section = inSection
			fmt.Fprintf(&out, "\n[%s]\n", section)
		}
		line := key + " = " + def.field(s).toml()
		if source, ok := s.sources[def.flag]; ok {
			line = fmt.Sprintf("%-32s # %s", line, source)
		}
		out.WriteString(line + "\n")
	}
	return out.String()[1:]
}
