// /metrics: the router's own figures, what it knows of each node, and each node's latest status.

package web

import (
	"io"
	"slices"
	"time"

	"slimhub/cmd/slimfleet/internal/folder"
	"slimhub/cmd/slimfleet/internal/watch"
	"slimhub/internal/figures"
	"slimhub/internal/wire"
)

var routerFigures = []struct {
	name, help string
	of         func(watch.Report) float64
}{
	{"slimfleet_list_readable", "Whether the list of members on disk is the one in force.",
		func(r watch.Report) float64 { return oneIf(r.ListProblem == "") }},
	{"slimfleet_refused_link_total", "Failed handshakes, and connections that were turned away.",
		func(r watch.Report) float64 { return float64(r.Network.RefusedLinks) }},
	{"slimfleet_broken_link_total", "Links closed for bad input, silence or not reading.",
		func(r watch.Report) float64 { return float64(r.Network.BrokenLinks) }},
	{"slimfleet_denied_message_total", "Messages that a member's role did not allow.",
		func(r watch.Report) float64 { return float64(r.Network.DeniedMessages) }},
	{"slimfleet_unsent_message_total", "Messages dropped for a full queue, or for their size.",
		func(r watch.Report) float64 { return float64(r.Network.UnsentMessages) }},
}

var nodeFigures = []struct {
	name, help string
	of         func(*watch.Node) float64
}{
	{"slimfleet_node_up", "Whether the node has a link to this router.",
		func(n *watch.Node) float64 { return oneIf(n.Linked) }},
	{"slimfleet_node_last_seen_timestamp_seconds", "When its link last carried anything from it, or 0 if it has never dialled.",
		func(n *watch.Node) float64 { return seconds(n.LastSeen) }},
	{"slimfleet_node_status_timestamp_seconds", "When it gave the status that its slimhub_ figures are from, or 0.",
		func(n *watch.Node) float64 { return seconds(n.StatusAt) }},
	{"slimfleet_node_link_total", "Its links since the router started.",
		func(n *watch.Node) float64 { return float64(n.Links) }},
	{"slimfleet_node_lost_total", "Chunks that it has reported lost, across restarts.",
		func(n *watch.Node) float64 { return float64(n.Lost) }},
	{"slimfleet_node_in_bytes_total", "IP bytes from it, with estimated headers, across restarts.",
		func(n *watch.Node) float64 { return float64(n.BytesIn) }},
	{"slimfleet_node_out_bytes_total", "IP bytes to it, with estimated headers, across restarts.",
		func(n *watch.Node) float64 { return float64(n.BytesOut) }},
}

// writeMetrics leaves revoked nodes out, so that revoking a node ends its alerts.
func writeMetrics(w io.Writer, r watch.Report) {
	for _, figure := range routerFigures {
		figures.WriteHeader(w, figure.name, figure.help)
		figures.WriteSample(w, figure.name, figure.of(r))
	}
	figures.WriteHeader(w, "slimfleet_links", "Open links, by role.")
	for _, role := range folder.Roles {
		figures.WriteSample(w, "slimfleet_links", float64(r.Links[role]), figures.Label("role", string(role)))
	}
	nodes := slices.DeleteFunc(r.Nodes, func(n watch.Node) bool { return n.Revoked })
	for _, figure := range nodeFigures {
		figures.WriteHeader(w, figure.name, figure.help)
		for i := range nodes {
			figures.WriteSample(w, figure.name, figure.of(&nodes[i]), figures.Label("hub_id", nodes[i].Name))
		}
	}
	statuses := make([]wire.Status, 0, len(nodes))
	for _, n := range nodes {
		if !n.StatusAt.IsZero() {
			statuses = append(statuses, n.Status)
		}
	}
	figures.WriteStatuses(w, true, statuses...)
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func seconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.Unix())
}
