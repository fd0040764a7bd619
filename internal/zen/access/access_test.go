package access

import "testing"

func TestWhoseRuleWins(t *testing.T) {
	allow := []*Rule{{Allow: true, Flows: Ingress, Messages: Put | Query, Keys: []string{"a/**"}}}
	deny := []*Rule{{Flows: Ingress | Egress, Messages: Put, Keys: []string{"a/secret"}}}
	ann, peer := []string{"ann"}, Peer{User: "ann", Protocol: "tcp", Interfaces: []string{"lo"}}
	annMay, annMayNot := Subject{Users: ann, Rules: allow}, Subject{Users: []string{"bob", "ann"}, Rules: deny}
	for name, c := range map[string]struct {
		rules *Rules
		key   string
		want  bool
	}{
		"no rules":                   {nil, "a", true},
		"no subject matches":         {&Rules{Subjects: []Subject{{Users: ann, Protocols: []string{"tls"}, Rules: allow}}}, "a", false},
		"allowed":                    {&Rules{Subjects: []Subject{annMay}}, "a/*", true},
		"wider than what is allowed": {&Rules{Subjects: []Subject{annMay}}, "**", false},
		"denied":                     {&Rules{true, []Subject{annMayNot}}, "a/secret", false},
		"wider than what is denied":  {&Rules{true, []Subject{annMayNot}}, "a/*", true},
		"subjects that match alike pool a denial":   {&Rules{Subjects: []Subject{annMay, annMayNot}}, "a/secret", false},
		"one that matches otherwise outweighs it":   {&Rules{Subjects: []Subject{annMayNot, {Interfaces: []string{"lo"}, Rules: allow}}}, "a/secret", true},
		"by default, even if it has no rule at all": {&Rules{true, []Subject{annMayNot, {}}}, "a/secret", true},
	} {
		policy, key := c.rules.For(peer), []byte(c.key)
		allocations := testing.AllocsPerRun(100, func() {
			if policy.Allows(Ingress, Put, key) != c.want {
				t.Errorf("%s: allowed is %v", name, !c.want)
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
	policy := (&Rules{Subjects: []Subject{annMay}}).For(peer)
	if policy.Allows(Egress, Put, []byte("a")) || policy.Allows(Ingress, Delete, []byte("a")) {
		t.Error("a rule allows another flow or message")
	}
}
