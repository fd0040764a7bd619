// This file takes from a credentials file what the other settings leave unsaid.

package settings

import (
	"slimhub/internal/creds"
	"slimhub/internal/zen"
)

// JoinFleet reads the file in Creds, if there is one, and returns what is wrong with it.
func (s *Settings) JoinFleet() Mistakes {
	if s.Creds == "" {
		return nil
	}
	o, member, err := creds.Join(s.Creds, zen.Options{Hub: true, Connect: s.Connect})
	if err != nil {
		return Mistakes{s.Blame("creds", err.Error())}
	}
	if s.IsSet("hub-id") && s.HubID != member.Name {
		return Mistakes{s.Blame("hub-id", "the router lets this hub speak only as "+member.Name+", the name in its credentials; leave the id out")}
	}
	s.HubID, s.Connect, s.Identity, s.Lease = member.Name, o.Connect, o.Identity, o.Lease
	return nil
}
