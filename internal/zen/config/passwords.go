// Passwords: the one that a session offers, and the dictionary of those that it accepts.

package config

import (
	"fmt"
	"strings"
)

func (c *Config) readPasswords() error {
	s := c.file.child("transport/auth/usrpwd")
	c.User, c.Password = s.text("user"), s.text("password")
	if (s.value("user") == nil) != (s.value("password") == nil) {
		s.fail("user", "give both a user and a password, or neither")
	}
	if s.value("dictionary_file") == nil {
		if s.value("user") != nil && len(c.Listeners) > 0 {
			c.Passwords = map[string]string{} // as in Zenoh
			c.Warn("the Zenoh file has a password and no dictionary_file, so its listeners let no one in")
		}
		return nil
	}
	if len(c.Uplinks) > 0 || c.Scouts {
		c.Warn("the password dictionary guards only links that come in: a node that is dialled, by --connect or by scouting, " +
			"is asked for no password, so limit it with access rules or use mutual TLS")
	}
	return c.readDictionary(s.text("dictionary_file"))
}

func (c *Config) readDictionary(path string) error {
	text, err := readBounded(path)
	if err != nil {
		return fmt.Errorf("zenoh config: password dictionary: %w", err)
	}
	c.Passwords = map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		user, password = strings.TrimSpace(user), strings.TrimSpace(password)
		switch {
		case strings.HasPrefix(user, byteOrderMark):
			return fmt.Errorf("password dictionary %s starts with a byte order mark, which Zenoh would take for part of the user's name", path)
		case user == "" || password == "":
			return fmt.Errorf("password dictionary %s, line %d: want USER:PASSWORD", path, i+1)
		case c.Passwords[user] != "" && c.Passwords[user] != password:
			c.Warn("password dictionary %s, line %d: the user is repeated, and only the last password works", path, i+1)
		}
		c.Passwords[user] = password
	}
	if len(c.Passwords) == 0 {
		return fmt.Errorf("password dictionary %s is empty, which would let anyone in: add a USER:PASSWORD line", path)
	}
	return nil
}
