// Reading the user's files, within a bound.

package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

const (
	// maxFileBytes bounds the Zenoh file, and each dictionary, certificate and key.
	maxFileBytes  = 4 << 20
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
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8: save it as that")
	}
	c.FileText = string(withoutByteOrderMark(text))
	tree, err := parseJSON5(c.FileText)
	if err != nil {
		return err
	}
	var isObject bool
	c.file.values, isObject = tree.(map[string]any)
	if !isObject {
		return errors.New("want an object in braces")
	}
	return nil
}

func withoutByteOrderMark(text []byte) []byte { return bytes.TrimPrefix(text, []byte(byteOrderMark)) }
