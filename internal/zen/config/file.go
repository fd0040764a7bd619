// Reading the user's JSON5 file, within bounds, and refusing what the library would pass over.

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"github.com/titanous/json5"
)

const (
	maxFileBytes  = 4 << 20 // also of a dictionary, a certificate or a key
	maxNesting    = 32
	byteOrderMark = "\ufeff"
)

func readBounded(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return text, err
}

func (c *Config) readFile() error {
	if c.options.File == "" {
		return nil
	}
	if err := c.parse(c.options.File); err != nil {
		return c.fileError(err)
	}
	return nil
}

func (c *Config) parse(path string) error {
	text, err := readBounded(path)
	if err != nil {
		return err
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8: save it as that")
	}
	c.FileText = string(text)
	if err := prepare(text); err != nil {
		return err
	}
	var tree any
	err = json5.Unmarshal(text, &tree)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		// The library's own words quote the text, which may be part of a password.
		return fmt.Errorf("line %d: not JSON5: unexpected character or end of file", lineAt(text, int(syntax.Offset)-1))
	}
	if err != nil {
		return errors.New("it holds a number that is out of range")
	}
	var isObject bool
	c.file.values, isObject = tree.(map[string]any)
	if !isObject {
		return errors.New("want an object in braces")
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n"))
}

// prepare bounds the nesting, and refuses a repeated key: the library would keep the last, and so
// could drop a password or a rule. It blanks comments and rare spaces, not all of which the library knows.
func prepare(text []byte) error {
	var open []map[string]bool // the keys of each open bracket
	var word []byte            // the latest string or bare word
	for i, n := 0, 0; i < len(text); i += n {
		var blank bool
		n, blank = nextToken(text[i:])
		token := text[i : i+n]
		switch {
		case blank:
			for j := range token {
				if token[j] != '\n' {
					token[j] = ' '
				}
			}
		case bytes.HasPrefix(token, []byte("/*")):
			return fmt.Errorf("line %d: not JSON5: a comment is never closed", lineAt(text, i))
		case token[0] == '{' || token[0] == '[':
			if len(open) == maxNesting {
				return fmt.Errorf("line %d: nested over %d deep", lineAt(text, i), maxNesting)
			}
			open = append(open, map[string]bool{})
		case len(open) == 0:
		case token[0] == '}' || token[0] == ']':
			open = open[:len(open)-1]
		case token[0] == ':' && word != nil:
			key, keys := string(word), open[len(open)-1]
			if word[0] == '"' || word[0] == '\'' {
				_ = json5.Unmarshal(word, &key) // a bad string fails again with the whole file
			}
			if keys[key] {
				return fmt.Errorf("line %d: the key %q is repeated", lineAt(text, i), key)
			}
			keys[key], word = true, nil
		default:
			word = token
		}
	}
	return nil
}

// nextToken measures the space, comment, string, word or sign that text starts with.
func nextToken(text []byte) (n int, blank bool) {
	r, n := utf8.DecodeRune(text)
	switch {
	case isSpace(r):
		return n, true
	case bytes.HasPrefix(text, []byte("//")):
		return indexOrEnd(text, func(r rune) bool { return r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' }), true
	case bytes.HasPrefix(text, []byte("/*")):
		if end := bytes.Index(text[2:], []byte("*/")); end >= 0 {
			return end + 4, true
		}
		return len(text), false
	case r == '"' || r == '\'':
		for ; n < len(text) && text[n] != text[0]; n++ {
			if text[n] == '\\' {
				n++
			}
		}
		return min(n+1, len(text)), false
	}
	return max(n, indexOrEnd(text, func(r rune) bool { return isSpace(r) || bytes.ContainsRune([]byte(`{}[]:,/"'`), r) })), false
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func indexOrEnd(text []byte, is func(rune) bool) int {
	if i := bytes.IndexFunc(text, is); i >= 0 {
		return i
	}
	return len(text)
}
