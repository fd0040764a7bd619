package config

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEachFormOfJSON5IsRead(t *testing.T) {
	for text, want := range map[string]any{
		`"\x41\v\0\b\f\n\r\t\'\"\\\/\q\é"`:       "A\v\x00\b\f\n\r\t'\"\\/qé",
		`'\u00e9\ud83d\ude00\ud83d\u0041 "'`:     "é😀\ufffdA \"",
		"'a\\\nb\\\r\nc\\\u2028d\u2028\te'":      "abcd\u2028\te",
		"[0, -0x1F, +.5, 5., 1e2, 0.5E-1,]":      []any{0.0, -31.0, 0.5, 5.0, 100.0, 0.05},
		"[-Infinity, null, true, false, [], {}]": []any{math.Inf(-1), nil, true, false, []any{}, map[string]any{}},
		"{$é_1: 1, 'a b'/**/:2, null: 3} // end": map[string]any{"$é_1": 1.0, "a b": 2.0, "null": 3.0},
	} {
		if got, err := parseJSON5(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %#v, %v", text, got, err)
		}
	}
}

func TestWhatIsNotJSON5IsRefused(t *testing.T) {
	for _, text := range []string{
		`"\1"`, `"\x4"`, `"\xg0"`, `"\u12`, `"\`, `"open`, "'a\nb'", "[,]", "[1 2]", "[1,,]", "{a}", "{a: 1 b: 2}", "{:1}", "{a:}", "[", "]",
		"01", "1e999", "1_0", "inf", "--1", "0x", "truer", "{} {}", "/", "[1}",
	} {
		if got, err := parseJSON5(text); err == nil {
			t.Errorf("%s gives %#v", text, got)
		}
	}
}

// No text may crash the reader, and plain JSON must mean what it does to package json.
func FuzzJSON5(f *testing.F) {
	f.Add(`{"a": [1.5e3, "\u00e9\n", null, {"b": true}], "c": -0}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseJSON5(text)
		var want any
		if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		if err != nil && strings.Contains(err.Error(), "not JSON5") || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v; want %#v", got, err, want)
		}
	})
}
