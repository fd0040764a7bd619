// Every key of Zenoh's file, from 1.7 to 1.10, and what the Go engine does with it.

package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// knownKeys lists the keys of each object in the file. An object inside one has its own row.
// A key with no row holds a value, of one of three kinds:
//
//	name       honoured
//	~name      tuning, or part of a feature that is off: accepted, and without effect
//	name=idle  a feature of the full edition: refused unless it is null, empty or idle
var knownKeys = [...]struct{ path, keys string }{
	{"", "id mode ~metadata ~queries_default_timeout connect listen open scouting timestamping routing aggregation qos transport " +
		"adminspace access_control stats gateway plugins_loading namespace= region_name= downsampling= low_pass_filter= plugins="},
	{"connect/", "endpoints exit_on_failure ~timeout_ms retry"},
	{"connect/retry/", "period_init_ms period_max_ms ~period_increase_factor"},
	{"listen/", "endpoints ~exit_on_failure ~timeout_ms retry"},
	{"listen/retry/", "~period_init_ms ~period_max_ms ~period_increase_factor"},
	{"open/", "return_conditions"},
	{"open/return_conditions/", "~connect_scouted ~declares"},
	{"scouting/", "~timeout ~delay multicast gossip"},
	{"scouting/multicast/", "enabled=false ~address ~interface ~ttl ~autoconnect ~autoconnect_strategy ~listen"},
	{"scouting/gossip/", "enabled=false ~multihop ~target ~autoconnect ~autoconnect_strategy"},
	{"timestamping/", "~enabled drop_future_timestamp=false"},
	{"routing/", "router peer interests"},
	{"routing/router/", "~peers_failover_brokering linkstate"},
	{"routing/router/linkstate/", "transport_weights="},
	{"routing/peer/", "mode=peer_to_peer linkstate"},
	{"routing/peer/linkstate/", "transport_weights="},
	{"routing/interests/", "~timeout"},
	{"aggregation/", "subscribers= publishers="},
	{"qos/", "publication= network="},
	{"gateway/", "south=auto"},
	{"adminspace/", "enabled=false permissions"},
	{"adminspace/permissions/", "~read ~write"},
	{"access_control/", "enabled default_permission rules subjects policies"},
	{"stats/", "~filters"},
	{"plugins_loading/", "enabled=false ~search_dirs"},
	{"transport/", "unicast multicast link shared_memory auth"},
	{"transport/unicast/", "open_timeout accept_timeout max_sessions ~accept_pending ~max_links lowlatency=false qos compression"},
	{"transport/unicast/qos/", "enabled"},
	{"transport/unicast/compression/", "~enabled"},
	{"transport/multicast/", "~join_interval ~max_sessions ~qos ~compression"},
	{"transport/shared_memory/", "~enabled ~mode ~transport_optimization"},
	{"transport/auth/", "usrpwd pubkey"},
	{"transport/auth/usrpwd/", "user password dictionary_file"},
	{"transport/auth/pubkey/", "public_key_pem= private_key_pem= public_key_file= private_key_file= key_size= known_keys_file="},
	{"transport/link/", "protocols tx rx tls tcp unixpipe"},
	{"transport/link/tx/", "lease batch_size ~keep_alive ~sequence_number_resolution ~threads queue"},
	{"transport/link/tx/queue/", "size congestion_control batching allocation"},
	{"transport/link/tx/queue/size/", "~control ~real_time ~interactive_high ~interactive_low ~data_high ~data ~data_low ~background"},
	{"transport/link/tx/queue/congestion_control/", "drop block"},
	{"transport/link/tx/queue/congestion_control/drop/", "~wait_before_drop ~max_wait_before_drop_fragments"},
	{"transport/link/tx/queue/congestion_control/block/", "~wait_before_close"},
	{"transport/link/tx/queue/batching/", "~enabled ~time_limit"},
	{"transport/link/tx/queue/allocation/", "~mode"},
	{"transport/link/rx/", "max_message_size ~buffer_size"},
	{"transport/link/tcp/", "~so_sndbuf ~so_rcvbuf"},
	{"transport/link/unixpipe/", "~file_access_mask"},
	{"transport/link/tls/", "enable_mtls verify_name_on_connect close_link_on_expiration ~so_sndbuf ~so_rcvbuf " +
		"root_ca_certificate listen_private_key listen_certificate connect_private_key connect_certificate root_ca_certificate_base64 " +
		"listen_private_key_base64 listen_certificate_base64 connect_private_key_base64 connect_certificate_base64"},
}

func (c *Config) checkKeys() error {
	checkSection(c.file)
	return nil // a mistake is kept with the file
}

func keysAt(path string) []string {
	for _, row := range knownKeys {
		if row.path == path {
			return strings.Fields(row.keys)
		}
	}
	return nil
}

func checkSection(s section) {
	known := keysAt(s.path)
	for _, name := range s.names() {
		i := slices.IndexFunc(known, func(entry string) bool {
			key, _, _ := strings.Cut(strings.TrimPrefix(entry, "~"), "=")
			return key == name
		})
		if i < 0 {
			s.fail(strconv.Quote(name), "unknown key")
			return
		}
		_, idle, fullEdition := strings.Cut(known[i], "=")
		switch {
		case fullEdition && !isIdle(s.values[name], idle):
			s.fail(name, "this setting %s", needsFullEdition)
		case keysAt(s.path+name+"/") != nil:
			checkSection(s.child(name))
		}
	}
}

func isIdle(value any, idle string) bool {
	switch value := value.(type) {
	case nil:
		return true
	case []any:
		return len(value) == 0
	case map[string]any:
		return len(value) == 0
	}
	return idle != "" && fmt.Sprint(value) == idle
}
