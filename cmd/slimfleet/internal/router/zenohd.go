// The same members and roles, spelled out as a configuration for Zenoh's own router.

package router

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/internal/creds"
	"slimhub/internal/zen/access"
	"slimhub/internal/zen/api"
)

type object = map[string]any

// ZenohdConfig returns JSON, which zenohd reads as JSON5. It names the router's file, and holds no secret.
func ZenohdConfig(dir *folder.Router, endpoints []string) ([]byte, error) {
	list, err := dir.ReadList()
	if err != nil {
		return nil, err
	}
	file, err := filepath.Abs(dir.CredsPath)
	if err != nil {
		return nil, err
	}
	off := object{"enabled": false}
	// zenohd closes a link on which a message has waited for 5 s, and 1 MiB takes 9 minutes at 16 kbit/s.
	// While it waits, so does the link that it came by, unless the message fits these queues of 1 MiB.
	queue := object{
		"size":               object{"interactive_high": 16, "data": 16, "data_low": 16},
		"congestion_control": object{"block": object{"wait_before_close": (15 * time.Minute).Microseconds()}},
	}
	text, err := json.MarshalIndent(object{
		"mode": "router", "listen": object{"endpoints": endpoints}, "scouting": object{"multicast": off, "gossip": off},
		"transport": object{
			"unicast": object{"max_sessions": api.DefaultMaxConnections, "accept_pending": 1024},
			"link": object{
				"protocols": []string{"tls"},
				"tx":        object{"lease": creds.Lease.Milliseconds(), "queue": queue},
				"tls": object{
					"enable_mtls": true, "close_link_on_expiration": true,
					"root_ca_certificate": file, "listen_certificate": file, "listen_private_key": file,
				},
			},
		},
		"access_control": accessControl(list),
	}, "", " ")
	return append(text, '\n'), err
}

// accessControl leaves a revoked member out, so its link opens, and every message on it is denied.
func accessControl(list folder.List) object {
	subjects, policies, rules := []object{}, []object{}, []object{}
	for _, entry := range list.Sorted() {
		if entry.Revoked {
			continue
		}
		name := entry.Member().CommonName()
		var ids []string
		for i, rule := range entry.Member().Rules() {
			ids = append(ids, fmt.Sprintf("%s/%d", name, i+1))
			rules = append(rules, object{
				"id": ids[i], "permission": "allow", "key_exprs": rule.Keys,
				"flows": namesOf(uint(rule.Flows), access.FlowNames), "messages": namesOf(uint(rule.Messages), access.MessageNames),
			})
		}
		subjects = append(subjects, object{"id": name, "cert_common_names": []string{name}})
		policies = append(policies, object{"subjects": []string{name}, "rules": ids})
	}
	return object{"enabled": true, "default_permission": "deny", "subjects": subjects, "policies": policies, "rules": rules}
}

func namesOf(bits uint, names []string) (set []string) {
	for i, name := range names {
		if bits&(1<<i) != 0 {
			set = append(set, name)
		}
	}
	return set
}
