# Example Prometheus alert rules for a fleet. They expect a scrape job called slimfleet, on each router's --http.
groups:
  - name: slimfleet
    rules:
      - alert: SlimfleetRouterDown
        # What to do: Read the router's log. The nodes keep their chunks meanwhile.
        expr: up{job="slimfleet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The router {{ $labels.instance }} does not answer"

      - alert: SlimfleetListUnreadable
        # What to do: Copy members.json to the router again. Its log says what is wrong.
        expr: slimfleet_list_readable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The router {{ $labels.instance }} cannot use its list of members, so a revocation would not take effect"

      - alert: SlimfleetNodeSilent
        # What to do: On the node, slimhub status says why its uplink is down. Revoke a node that is gone for good.
        # A node that has never dialled counts as seen in 1970.
        expr: time() - max by (hub_id) (slimfleet_node_last_seen_timestamp_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub_id }} has been silent for over 10 minutes, or has never dialled"

      - alert: SlimfleetBacklogGrowing
        # What to do: See that a consumer is linked, and that the node's uplink can carry what it is given.
        # The oldest chunk's age keeps a burst that is being drained from counting.
        expr: |
          max by (hub_id) (
            slimhub_pending_bytes{job="slimfleet"} > slimhub_pending_bytes{job="slimfleet"} offset 30m
            and slimhub_oldest_pending_real_age_seconds{job="slimfleet"} > 900
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.hub_id }} keeps growing"

      - alert: SlimfleetNodeFull
        # What to do: Drain the node, or free space on its file system. Its backlog cannot grow any more.
        expr: max by (hub_id) (slimhub_level{job="slimfleet"} == 2 unless slimhub_draining{job="slimfleet"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub_id }} refuses new chunks"

      - alert: SlimfleetNodeLostChunks
        # What to do: slimhub losses says which, and why.
        expr: max by (hub_id) (increase(slimfleet_node_lost_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub_id }} has lost chunks"
