// Package bearer reads NHSP token files, the same way for a node and for the collector.
// It imports nothing of slimhub, and keeps no state.
package bearer

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const fileBytesMax = 4096

// ReadFile returns the token in a file, without the white space and byte order mark
// that editors add. No error quotes the file's content.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, fileBytesMax+1))
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	switch {
	case len(content) > fileBytesMax:
		return "", fmt.Errorf("%s is over %d bytes, too long for a token", path, fileBytesMax)
	case token == "":
		return "", fmt.Errorf("%s is empty: it must hold a token", path)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s must hold one token: one line of ASCII with no spaces", path)
	}
	return token, nil
}
