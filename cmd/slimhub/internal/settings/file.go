// This file reads the TOML file: which key is which setting, and what text its value stands for.

package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	fileBytesMax = 64 << 10
	// The parser's time and memory grow with the square of the depth of a key. Each
	// level takes a dot or a brace, so counting those bounds it before parsing.
	dotsAndBracesMax = 512
)

// readFile applies the file called name, if there is one. source is what named it.
func (l *loader) readFile(source, name string) {
	if name == "" {
		return
	}
	name, err := l.absolute(name, "")
	var text string
	if err == nil {
		text, err = readBounded(name)
	}
	if err != nil {
		l.mistake(source, "%v", err)
		return
	}
	if text == "" && name != os.DevNull {
		l.settings.Warnings = append(l.settings.Warnings, Mistake{Printable(name), "the file is empty, so defaults apply"})
	}
	l.hasFile = name != os.DevNull
	l.readTOML(name, text)
}

func readBounded(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if len(text) > fileBytesMax {
		return "", fmt.Errorf("%s is larger than 64KiB, so it is no settings file", name)
	}
	return string(text), err
}

func (l *loader) readTOML(name, text string) {
	shown := Printable(name)
	if tooNested(text) {
		l.mistake(shown, "more than %d dots and braces, those in comments included; settings are not nested", dotsAndBracesMax)
		return
	}
	var document map[string]any
	if _, err := toml.Decode(text, &document); err != nil {
		l.syntaxMistake(shown, err)
		return
	}
	seen := map[*setting]string{}
	visit := func(key string, raw any) {
		source := shown + ": " + Printable(key)
		def, unit := settingByKey(foldKey(key))
		switch {
		case def == nil:
			l.mistake(source, "unknown key%s", keyHint(foldKey(key)))
		case seen[def] != "":
			l.mistake(source, "sets the same thing as %s; keep one", seen[def])
		default:
			seen[def] = key
			l.applyTOML(def, source, raw, unit, filepath.Dir(name))
		}
	}
	for _, section := range sortedKeys(document) {
		keys, isTable := document[section].(map[string]any)
		if !isTable {
			visit(section, document[section])
		}
		for _, key := range sortedKeys(keys) {
			visit(section+"."+key, keys[key])
		}
	}
}

func tooNested(text string) bool {
	return strings.Count(text, ".")+strings.Count(text, "{") > dotsAndBracesMax
}

func (l *loader) syntaxMistake(file string, err error) {
	var syntax toml.ParseError
	if !errors.As(err, &syntax) {
		l.mistake(file, "%v", err)
		return
	}
	problem := "not valid TOML: " + Printable(syntax.Message)
	if strings.HasPrefix(syntax.Message, "expected value") || strings.HasPrefix(syntax.Message, "expected a top-level item to end") {
		problem += `; text, sizes and times go in quotes, as in ttl = "7d"`
	}
	l.mistake(fmt.Sprintf("%s: line %d", file, syntax.Position.Line), "%s", problem)
}

func (l *loader) applyTOML(def *setting, source string, raw any, unit, dir string) {
	_, takesList := def.field(l.settings).(endpoints)
	text, ok := textOf(raw, takesList)
	switch {
	case !ok:
		l.mistake(source, "has the wrong type; write it like %s", def.field(defaults()).toml())
	case text == "" && def.flag == "hub-id": // left blank, to be chosen
	default:
		if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			text += unit
		}
		l.apply(def, source, text, dir)
	}
}

// textOf spells a TOML value as a flag would have it, so that 80 and "80" are the same.
func textOf(raw any, takesList bool) (text string, ok bool) {
	switch raw := raw.(type) {
	case string:
		return raw, true
	case bool, int64:
		return fmt.Sprint(raw), true
	case float64:
		return strconv.FormatFloat(raw, 'f', -1, 64), true
	case []any:
		items := make([]string, len(raw))
		for i, item := range raw {
			items[i], ok = item.(string)
			if !ok {
				return "", false
			}
		}
		return strings.Join(items, ","), takesList
	}
	return "", false
}

// foldKey makes Hub-ID and hub_id the same key.
func foldKey(key string) string { return strings.ReplaceAll(strings.ToLower(key), "-", "_") }

func settingByKey(key string) (def *setting, unit string) {
	if rust, ok := rustKeys[key]; ok {
		return settingByFlag(rust.flag), rust.unit
	}
	return findSetting(func(def *setting) bool { return def.key == key }), ""
}

// keyHint finds the key that was meant: the same name in another section, a flag's name, or a near spelling.
func keyHint(key string) string {
	known := sortedKeys(rustKeys)
	for _, def := range table {
		known = append(known, def.key)
	}
	name := key[strings.LastIndex(key, ".")+1:]
	if def := settingByFlag(strings.ReplaceAll(name, "_", "-")); def != nil {
		return didYouMean(def.key)
	}
	for _, other := range known {
		if strings.HasSuffix(other, "."+name) {
			return didYouMean(other)
		}
	}
	return Suggest(key, known)
}
