// Reading access_control: rules, subjects, and the policies that join them.

package config

import (
	"slices"
	"strings"

	"slimhub/internal/zen/access"
	"slimhub/internal/zen/keyexpr"
)

// maxBindings bounds the pairs of a subject and a rule, which grow as the square of the file's size.
const maxBindings = 1 << 20

var linkProtocols = []string{"tcp", "udp", "tls", "quic", "serial", "unixpipe", unixProtocol, "vsock", "ws"}

func (c *Config) readAccessRules() {
	s := c.file.child("access_control")
	if !s.flag("enabled", false) {
		return
	}
	c.Access = &access.Rules{AllowByDefault: s.value("default_permission") != nil && allows(s, "default_permission")}
	lists := []string{"rules", "subjects", "policies"}
	for _, key := range lists {
		if s.value(key) == nil {
			s.fail(key, "missing: enabled rules need all of rules, subjects and policies")
		}
	}
	rules, subjects := map[string]*access.Rule{}, map[string]int{}
	for _, entry := range s.children("rules") {
		rules[uniqueID(entry, rules[entry.text("id")] != nil)] = readRule(entry)
	}
	for i, entry := range s.children("subjects") {
		_, repeated := subjects[entry.text("id")]
		subjects[uniqueID(entry, repeated)] = i
		c.Access.Subjects = append(c.Access.Subjects, readSubject(entry))
	}
	if len(rules) > 0 && len(subjects) > 0 { // else Zenoh applies the default alone
		c.bind(s.children("policies"), rules, subjects)
	}
}

func (c *Config) bind(policies []section, rules map[string]*access.Rule, subjects map[string]int) {
	ids, bindings := map[string]bool{}, 0
	for _, policy := range policies {
		policy.allowOnly("id", "rules", "subjects")
		if policy.value("id") != nil {
			ids[uniqueID(policy, ids[policy.text("id")])] = true
		}
		var chosen []*access.Rule
		for _, id := range required(policy, "rules") {
			if rules[id] == nil {
				policy.fail("rules", "no rule has the id %q", id)
			}
			chosen = append(chosen, rules[id])
		}
		for _, id := range required(policy, "subjects") {
			i, found := subjects[id]
			bindings += len(chosen)
			switch {
			case !found:
				policy.fail("subjects", "no subject has the id %q", id)
			case bindings > maxBindings:
				policy.fail("subjects", "over the limit of %d pairs of a subject and a rule", maxBindings)
			default:
				c.Access.Subjects[i].Rules = append(c.Access.Subjects[i].Rules, chosen...)
			}
		}
	}
}

func readRule(s section) *access.Rule {
	s.allowOnly("id", "permission", "flows", "messages", "key_exprs")
	rule := &access.Rule{
		Allow:    allows(s, "permission"),
		Flows:    access.Ingress | access.Egress,
		Messages: access.Message(choices(s, "messages", access.MessageNames)),
		Keys:     required(s, "key_exprs"),
	}
	if s.value("flows") != nil {
		rule.Flows = access.Flow(choices(s, "flows", access.FlowNames))
	}
	for _, key := range rule.Keys {
		if err := keyexpr.Check(key); err != nil {
			s.fail("key_exprs", "%q: %v", key, err)
		}
	}
	return rule
}

func readSubject(s section) access.Subject {
	s.allowOnly("id", "usernames", "cert_common_names", "link_protocols", "zids", "interfaces")
	list := func(key string) []string {
		if s.value(key) == nil {
			return nil
		}
		return required(s, key) // an empty list would match anyone
	}
	subject := access.Subject{
		Users: list("usernames"), CommonNames: list("cert_common_names"),
		Protocols: list("link_protocols"), ZIDs: list("zids"), Interfaces: list("interfaces"),
	}
	if subject.Protocols != nil {
		choices(s, "link_protocols", linkProtocols)
	}
	for _, id := range subject.ZIDs {
		parseID(s, "zids", id)
	}
	return subject
}

func uniqueID(s section, repeated bool) string {
	id := s.text("id")
	switch {
	case strings.TrimSpace(id) == "":
		s.fail("id", "missing or blank")
	case repeated:
		s.fail("id", "%q is repeated", id)
	}
	return id
}

func required(s section, key string) []string {
	texts := s.texts(key)
	if len(texts) == 0 {
		s.fail(key, "want a list that is not empty")
	}
	return texts
}

// choices sets a bit for each of names that the list at key holds.
func choices(s section, key string, names []string) (bits uint) {
	for _, name := range required(s, key) {
		i := slices.Index(names, name)
		if i < 0 {
			s.fail(key, "unknown %q: want one of %s", name, strings.Join(names, ", "))
			return 0
		}
		bits |= 1 << i
	}
	return bits
}

func allows(s section, key string) bool {
	permission := s.text(key)
	if permission != "allow" && permission != "deny" {
		s.fail(key, `want "allow" or "deny"`)
	}
	return permission == "allow"
}
