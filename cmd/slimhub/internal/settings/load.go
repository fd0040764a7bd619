// This file lays the file, the variables and the flags over the defaults, in
// that order, and gathers every mistake on the way.

package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const configVariable = variablePrefix + "CONFIG"

// foreignPrefixes start variables that are not settings: those of tests, and
// those that Kubernetes makes for a service called slimhub.
var foreignPrefixes = []string{"SLIMHUB_TEST_", "SLIMHUB_SERVICE_", "SLIMHUB_PORT"}

type loader struct {
	settings  *Settings
	variables map[string]string
	mistakes  Mistakes
	unusable  map[string]bool // unusable holds the flags whose value in force could not be read.
	hasFile   bool
}

// Load returns the settings and all that is wrong with them. environ is as
// os.Environ gives it. The settings are there even with mistakes, so that the
// caller can add its own checks.
func Load(flags *Flags, environ []string) (*Settings, Mistakes) {
	l := newLoader(environ)
	if len(flags.config.given) > 0 {
		l.readFile("--config", flags.config.last())
	} else {
		l.readFile(configVariable, l.variables[configVariable])
	}
	l.readVariables()
	l.readFlags(flags)
	return l.finish()
}

func newLoader(environ []string) *loader {
	l := &loader{settings: defaults(), variables: map[string]string{}, unusable: map[string]bool{}}
	for _, pair := range environ {
		if name, text, _ := strings.Cut(pair, "="); strings.TrimSpace(text) != "" {
			l.variables[name] = text
		}
	}
	return l
}

func (l *loader) mistake(source, format string, args ...any) {
	l.mistakes = append(l.mistakes, Mistake{source, fmt.Sprintf(format, args...)})
}

func (l *loader) readVariables() {
	known := map[string]*setting{}
	for _, def := range table {
		known[def.variable()] = def
	}
	for alias, flag := range flagAliases {
		known[variableName(alias)] = settingByFlag(flag)
	}
	seen := map[*setting]string{}
	for _, name := range sortedKeys(l.variables) {
		foreign := slices.ContainsFunc(foreignPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		switch def := known[name]; {
		case !strings.HasPrefix(name, variablePrefix) || name == configVariable || foreign:
		case def == nil:
			l.mistake(Printable(name), "unknown variable%s", Suggest(name, append(sortedKeys(known), configVariable)))
		case seen[def] != "":
			l.mistake(name, "sets the same thing as %s; keep one", seen[def])
		default:
			seen[def] = name
			l.apply(def, name, l.variables[name], "")
		}
	}
}

func (l *loader) readFlags(flags *Flags) {
	for _, def := range table {
		texts := flags.texts[def]
		if len(texts.given) == 0 {
			continue
		}
		text := texts.last()
		if _, repeatable := def.field(l.settings).(endpoints); repeatable {
			text = strings.Join(texts.given, ",")
		}
		l.apply(def, "--"+def.flag, text, "")
	}
}

// apply sets one setting. A relative path starts at dir, or with none at the working directory.
func (l *loader) apply(def *setting, source, text, dir string) {
	err := l.set(def.field(l.settings), strings.TrimSpace(text), dir)
	l.settings.sources[def.flag] = source
	l.unusable[def.flag] = err != nil
	if err != nil {
		l.mistake(source, "%v", err)
	}
}

func (l *loader) set(field value, text, dir string) (err error) {
	if Printable(text) != text {
		return errors.New("the value holds a control character, or is not UTF-8")
	}
	switch field.(type) {
	case path, optionalPath:
		if text != "" {
			text, err = l.absolute(text, dir)
			if err != nil {
				return err
			}
		}
	}
	return field.set(text)
}

// finish fills in what depends on the host, then checks the settings as a whole.
func (l *loader) finish() (*Settings, Mistakes) {
	s := l.settings
	if s.HubID == "" {
		s.HubID = hostHubID()
	}
	if s.Hub.Dir == "" && !l.unusable["data-dir"] {
		dir, err := l.stateDir()
		s.Hub.Dir = dir
		if err != nil {
			l.unusable["data-dir"] = true
			l.mistakes = append(l.mistakes, s.Blame("data-dir", err.Error()))
		} else if l.hasFile && l.variables["STATE_DIRECTORY"] == "" {
			s.Warnings = append(s.Warnings, s.Blame("data-dir", "the folder depends on who reads this file: here it is "+
				Printable(dir)+", and under the systemd unit it is /var/lib/slimhub; set storage.data_dir to choose one"))
		}
	}
	if len(s.Listen) == 0 && s.ZenohConfig == "" {
		s.Warnings = append(s.Warnings, s.Blame("listen", "the list is empty, so the hub listens on "+DefaultEndpoint+
			"; to listen nowhere, put listen: {endpoints: []} in a --zenoh-config file"))
	}
	for _, bad := range s.Hub.Validate() {
		if !l.unusable[bad.Option] {
			l.mistakes = append(l.mistakes, s.Blame(bad.Option, bad.Problem))
		}
	}
	return s, l.mistakes
}

func (l *loader) absolute(name, dir string) (string, error) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		home, err := l.home()
		if err != nil {
			return "", err
		}
		name = home + name[1:]
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	return filepath.Abs(name)
}

// Printable quotes text that would break the line, or the terminal, that it is shown on.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Sprintf("%q", text)
	}
	return text
}
