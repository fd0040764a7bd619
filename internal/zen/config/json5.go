// A reader of JSON5 that is fit for a file of passwords and rules. Its errors quote none of the text,
// it bounds the nesting, and it refuses a repeated key, which could otherwise drop a rule unseen.

package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxNesting = 32
	lineEnds   = "\n\r\u2028\u2029"
)

// parseJSON5 returns what package json would for an any: a map, a slice, a string, a float64, a bool or nil.
func parseJSON5(text string) (any, error) {
	p := parser{text: text, rest: text}
	value := p.value(0)
	if p.skipSpace(); p.rest != "" {
		p.unexpected()
	}
	return value, p.err
}

// A parser has nothing left to read after its first error.
type parser struct {
	text, rest string
	err        error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		line := 1 + strings.Count(p.text[:len(p.text)-len(p.rest)], "\n")
		p.err = fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
	}
	p.rest = ""
}

func (p *parser) unexpected() { p.fail("not JSON5: unexpected character or end of file") }

// take passes over prefix, if that comes next.
func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) takeWhile(is func(rune) bool) string {
	before := p.rest
	p.rest = strings.TrimLeftFunc(p.rest, is)
	return before[:len(before)-len(p.rest)]
}

// skipSpace passes over comments too.
func (p *parser) skipSpace() {
	for {
		p.takeWhile(func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		switch {
		case p.take("//"):
			p.takeWhile(func(r rune) bool { return !strings.ContainsRune(lineEnds, r) })
		case p.take("/*"):
			_, rest, closed := strings.Cut(p.rest, "*/")
			if !closed {
				p.fail("not JSON5: a comment is never closed")
			}
			p.rest = rest
		default:
			return
		}
	}
}

func (p *parser) sign(sign string) bool {
	p.skipSpace()
	return p.take(sign)
}

func (p *parser) value(depth int) any {
	switch {
	case p.sign("{"):
		object := map[string]any{}
		p.items(depth, "}", func() {
			key := p.key()
			if _, repeated := object[key]; repeated {
				p.fail("the key %q is repeated", key)
			}
			object[key] = p.value(depth + 1)
		})
		return object
	case p.take("["):
		list := []any{}
		p.items(depth, "]", func() { list = append(list, p.value(depth+1)) })
		return list
	case p.take(`"`):
		return p.quoted(`"`)
	case p.take("'"):
		return p.quoted("'")
	case p.take("null"):
		return nil
	case p.take("true"):
		return true
	case p.take("false"):
		return false
	}
	return p.number()
}

// items calls read for each item up to the closing bracket. A comma may follow the last.
func (p *parser) items(depth int, end string, read func()) {
	if depth == maxNesting {
		p.fail("nested over %d deep", maxNesting)
	}
	for p.err == nil && !p.sign(end) {
		read()
		if !p.sign(",") && !strings.HasPrefix(p.rest, end) {
			p.unexpected()
		}
	}
}

// key reads the colon too.
func (p *parser) key() (key string) {
	if strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'") {
		key, _ = p.value(0).(string)
	} else if key = p.takeWhile(inName); key == "" {
		p.unexpected()
	}
	if !p.sign(":") {
		p.unexpected()
	}
	return key
}

func inName(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$' }

func (p *parser) number() float64 {
	word := p.takeWhile(func(r rune) bool { return inName(r) && r != '_' || r == '.' || r == '+' || r == '-' })
	digits := strings.ToLower(strings.TrimLeft(word, "+-"))
	switch {
	case digits == "nan":
		return math.NaN()
	case strings.HasPrefix(digits, "0x"):
		word += "p0" // Go reads hex only with an exponent
	case digits == "inf", len(digits) > 1 && digits[0] == '0' && unicode.IsDigit(rune(digits[1])):
		p.unexpected()
	}
	number, err := strconv.ParseFloat(word, 64)
	if err != nil {
		p.unexpected()
	}
	return number
}

// quoted reads a string whose opening quote has been taken.
func (p *parser) quoted(quote string) string {
	var text strings.Builder
	for p.err == nil && !p.take(quote) {
		text.WriteString(p.takeWhile(func(r rune) bool { return r != rune(quote[0]) && r != '\\' && r != '\n' && r != '\r' }))
		if p.take(`\`) {
			text.WriteString(p.escape())
		} else if !strings.HasPrefix(p.rest, quote) {
			p.unexpected()
		}
	}
	return text.String()
}

// escape reads what follows a backslash.
func (p *parser) escape() string {
	switch {
	case p.take("\r\n"):
		return ""
	case p.take("x"):
		return string(p.hex(2))
	case p.take("u"):
		r := p.hex(4)
		if next := *p; utf16.IsSurrogate(r) && next.take(`\u`) {
			if whole := utf16.DecodeRune(r, next.hex(4)); whole != utf8.RuneError {
				r, *p = whole, next
			}
		}
		return string(r)
	}
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	switch at := strings.IndexRune("bfnrtv0", r); {
	case at >= 0:
		return "\b\f\n\r\t\v\x00"[at : at+1]
	case strings.ContainsRune(lineEnds, r):
		return ""
	case '1' <= r && r <= '9':
		p.unexpected()
	}
	return string(r)
}

func (p *parser) hex(digits int) rune {
	value, err := strconv.ParseUint(p.rest[:min(digits, len(p.rest))], 16, 16)
	if err != nil || len(p.rest) < digits {
		p.unexpected()
		return 0
	}
	p.rest = p.rest[digits:]
	return rune(value)
}
