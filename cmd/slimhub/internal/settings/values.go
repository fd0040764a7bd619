// This file reads and writes each kind of value: sizes, times, paths and so on.
// It does not know which setting a value is for, nor where it was given.

package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"

	"slimhub/internal/wire"
)

// value is a field of Settings.
type value interface {
	// set leaves the field alone if it fails.
	set(text string) error
	// toml spells the value so that set reads it back.
	toml() string
}

type size struct{ bytes *int64 }

// sizeBytesMax is far beyond any disk, and far below where sums of sizes overflow.
const sizeBytesMax = units.PiB

func (v size) set(text string) error {
	spelled := strings.ToLower(text)
	if strings.HasSuffix(spelled, "i") {
		spelled += "b" // 10Gi
	}
	// The library takes any float, and would turn "nan" or "1e99" into nonsense.
	number := strings.TrimRight(spelled, " kmgtpib")
	n, err := units.RAMInBytes(spelled)
	switch approx, _ := strconv.ParseFloat(number, 64); {
	case err != nil || strings.Trim(number, "0123456789.") != "":
		return fmt.Errorf("%q is not a size; write it like 512KiB, 64MiB or 1.5GiB", text)
	case approx > sizeBytesMax || n < 0 || n > sizeBytesMax:
		return fmt.Errorf("%q is more than 1PiB", text)
	case number == spelled && approx != float64(n), n == 0 && approx != 0:
		return fmt.Errorf("%q is not a whole number of bytes; add a unit, as in 1.5GiB", text)
	}
	*v.bytes = n
	return nil
}

func (v size) toml() string {
	n, unit := *v.bytes, "B"
	if n == 0 {
		return `"0"`
	}
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf(`"%d%s"`, n, unit)
}

// autoSize is a size that the hub chooses while it is 0.
type autoSize size

func (v autoSize) set(text string) error {
	var n int64
	if !strings.EqualFold(text, "auto") {
		if err := (size{&n}).set(text); err != nil {
			return err
		}
		if n == 0 {
			return errors.New("cannot be 0; give a size such as 64MiB, or auto")
		}
	}
	*v.bytes = n
	return nil
}

func (v autoSize) toml() string {
	if *v.bytes == 0 {
		return `"auto"`
	}
	return size(v).toml()
}

type duration struct{ d *time.Duration }

func (v duration) set(text string) error {
	d, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	switch {
	case err != nil || d < 0:
		return fmt.Errorf("%q is not a time; write it with a unit, like 500ms, 30s, 15m, 24h, 7d or 2w", text)
	case strings.Contains(strings.ReplaceAll(text, "MS", ""), "M"):
		return fmt.Errorf("%q could be minutes or months; write m for minutes, or give days, like 30d", text)
	}
	*v.d = d
	return nil
}

func (v duration) toml() string {
	const day = 24 * time.Hour
	switch d := *v.d; {
	case d == 0:
		return `"0"`
	case d > day && d%day == 0:
		return fmt.Sprintf(`"%dd"`, d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf(`"%dh"`, d/time.Hour)
	default:
		return strconv.Quote(d.String())
	}
}

type count struct{ n *int }

func (v count) set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return fmt.Errorf("%q is not a whole number from 0 to 2147483647", text)
	}
	*v.n = int(n)
	return nil
}

func (v count) toml() string { return strconv.Itoa(*v.n) }

type percent count

func (v percent) set(text string) error {
	n, err := strconv.ParseUint(strings.TrimSpace(strings.TrimSuffix(text, "%")), 10, 8)
	if err != nil || n > 100 {
		return fmt.Errorf("%q is not a percentage; write a whole number up to 100, like 80", text)
	}
	*v.n = int(n)
	return nil
}

func (v percent) toml() string { return count(v).toml() }

type onOff struct{ on *bool }

func (v onOff) set(text string) error {
	switch strings.ToLower(text) {
	case "on", "true", "yes", "1":
		*v.on = true
	case "off", "false", "no", "0":
		*v.on = false
	default:
		return fmt.Errorf("%q is neither on nor off", text)
	}
	return nil
}

func (v onOff) toml() string { return strconv.FormatBool(*v.on) }

type choice[Word ~string] struct {
	word  *Word
	words []Word
}

func oneOf[Word ~string](word *Word, words ...Word) value { return choice[Word]{word, words} }

func (v choice[Word]) set(text string) error {
	word := Word(strings.ToLower(text))
	if !slices.Contains(v.words, word) {
		return fmt.Errorf("%q is not one of %v", text, v.words)
	}
	*v.word = word
	return nil
}

func (v choice[Word]) toml() string { return strconv.Quote(string(*v.word)) }

// logLevel also takes the names that Rust's loggers have.
type logLevel struct{ level *string }

func (v logLevel) set(text string) error {
	if ours, ok := map[string]string{"trace": "debug", "warning": "warn", "off": "error"}[strings.ToLower(text)]; ok {
		text = ours
	}
	return oneOf(v.level, "debug", "info", "warn", "error").set(text)
}

func (v logLevel) toml() string { return strconv.Quote(*v.level) }

type hubID struct{ id *string }

func (v hubID) set(text string) error {
	if err := wire.CheckHubID(text); err != nil {
		return err
	}
	*v.id = text
	return nil
}

func (v hubID) toml() string { return strconv.Quote(*v.id) }

// path is made absolute by the loader, which knows what it is relative to.
type path struct{ name *string }

func (v path) set(text string) error {
	if text == "" {
		return errors.New("the path is empty")
	}
	*v.name = text
	return nil
}

func (v path) toml() string { return strconv.Quote(*v.name) }

// optionalPath is empty where there is no such file.
type optionalPath path

func (v optionalPath) set(text string) error { *v.name = text; return nil }

func (v optionalPath) toml() string { return path(v).toml() }
