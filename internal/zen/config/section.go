// Typed access to the parsed file. A value of the wrong type is a mistake, and never a default.

package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxNumber fits an int anywhere, and as milliseconds it fits a Duration.
const maxNumber = math.MaxInt32

// A section is one object of the file. Keys are paths, such as "transport/link/tls". Null is the same as absent.
type section struct {
	// path leads to the object, and ends in a slash. It is empty for the whole file.
	path   string
	values map[string]any
	// mistake is the first that was found in the whole file.
	mistake *error
}

func (s section) fail(key, format string, args ...any) {
	if *s.mistake == nil {
		*s.mistake = fmt.Errorf("%s%s: %s", s.path, key, fmt.Sprintf(format, args...))
	}
}

func (s section) value(key string) any {
	if name, rest, nested := strings.Cut(key, "/"); nested {
		return s.child(name).value(rest)
	}
	return s.values[key]
}

func typed[T any](s section, key, want string) (T, bool) {
	value := s.value(key)
	result, ok := value.(T)
	if !ok && value != nil {
		s.fail(key, "want %s", want)
	}
	return result, ok
}

func (s section) child(key string) section {
	values, _ := typed[map[string]any](s, key, "an object in braces")
	return section{s.path + key + "/", values, s.mistake}
}

func (s section) text(key string) string {
	text, _ := typed[string](s, key, "text in quotes")
	return text
}

func (s section) flag(key string, otherwise bool) bool {
	if flag, ok := typed[bool](s, key, "true or false"); ok {
		return flag
	}
	return otherwise
}

// number is a whole number of at least least. One over most counts as most.
func (s section) number(key string, least, most, otherwise int64) int64 {
	number, ok := typed[float64](s, key, "a number")
	if !ok {
		return otherwise
	}
	if number != math.Trunc(number) || number < float64(least) {
		s.fail(key, "want a whole number of at least %d", least)
		return otherwise
	}
	return int64(min(number, float64(most)))
}

func (s section) milliseconds(key string, otherwise time.Duration) time.Duration {
	return time.Duration(s.number(key, 1, maxNumber, otherwise.Milliseconds())) * time.Millisecond
}

func (s section) texts(key string) (texts []string) {
	list, _ := typed[[]any](s, key, "a list in brackets")
	for _, item := range list {
		text, _ := item.(string)
		if strings.TrimSpace(text) == "" {
			s.fail(key, "want a list of texts in quotes, none of them blank")
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

func (s section) children(key string) (children []section) {
	list, _ := typed[[]any](s, key, "a list in brackets")
	for i, item := range list {
		values, ok := item.(map[string]any)
		if !ok {
			s.fail(key, "want a list of objects in braces")
			return nil
		}
		children = append(children, section{s.path + key + "/" + strconv.Itoa(i) + "/", values, s.mistake})
	}
	return children
}

// names are sorted, so that the same file always gives the same error.
func (s section) names() []string { return slices.Sorted(maps.Keys(s.values)) }

func (s section) allowOnly(known ...string) {
	for _, name := range s.names() {
		if !slices.Contains(known, name) {
			s.fail(strconv.Quote(name), "unknown key: want one of %s", strings.Join(known, ", "))
		}
	}
}
