# For `promtool test rules`: each alert fires for the router or node that has its fault, and for no other.
rule_files: [fleet-alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="slimfleet",instance="sound"}', values: 1x59 0 1x59}
      - {series: 'up{job="slimfleet",instance="dead"}', values: 1x59 0x60}
      - {series: 'up{job="other",instance="foreign"}', values: 0x120}
      # A list that is caught while it is being copied is no fault.
      - {series: 'slimfleet_list_readable{job="slimfleet",instance="sound"}', values: 1x59 0 1x59}
      - {series: 'slimfleet_list_readable{job="slimfleet",instance="cut"}', values: 1x59 0x60}
    alert_rule_test:
      - {eval_time: 60m, alertname: SlimfleetRouterDown, exp_alerts: []}
      - {eval_time: 60m, alertname: SlimfleetListUnreadable, exp_alerts: []}
      - eval_time: 62m
        alertname: SlimfleetRouterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: slimfleet, instance: dead}
            exp_annotations: {summary: "The router dead does not answer"}
      - eval_time: 62m
        alertname: SlimfleetListUnreadable
        exp_alerts:
          - exp_labels: {severity: critical, job: slimfleet, instance: cut}
            exp_annotations: {summary: "The router cut cannot use its list of members, so a revocation would not take effect"}

  - interval: 1m
    input_series:
      # The sound node is seen by one of two routers, drains a burst, and lost its chunks long ago.
      - {series: 'slimfleet_node_last_seen_timestamp_seconds{job="slimfleet",instance="a",hub_id="sound"}', values: 0+60x60}
      - {series: 'slimfleet_node_last_seen_timestamp_seconds{job="slimfleet",instance="b",hub_id="sound"}', values: 0x60}
      - {series: 'slimhub_pending_bytes{job="slimfleet",hub_id="sound"}', values: 0+1000x60}
      - {series: 'slimhub_oldest_pending_real_age_seconds{job="slimfleet",hub_id="sound"}', values: 60x60}
      - {series: 'slimhub_level{job="slimfleet",hub_id="sound"}', values: 1x60}
      - {series: 'slimfleet_node_lost_total{job="slimfleet",hub_id="sound"}', values: 9x60}
      - {series: 'slimhub_level{job="slimfleet",hub_id="draining"}', values: 2x60}
      - {series: 'slimhub_draining{job="slimfleet",hub_id="draining"}', values: 1x60}
      - {series: 'slimfleet_node_last_seen_timestamp_seconds{job="slimfleet",instance="a",hub_id="sick"}', values: 60x60}
      - {series: 'slimhub_pending_bytes{job="slimfleet",hub_id="sick"}', values: 0+1000x60}
      - {series: 'slimhub_oldest_pending_real_age_seconds{job="slimfleet",hub_id="sick"}', values: 0+60x60}
      - {series: 'slimhub_level{job="slimfleet",hub_id="sick"}', values: 2x60}
      - {series: 'slimhub_draining{job="slimfleet",hub_id="sick"}', values: 0x60}
      - {series: 'slimfleet_node_lost_total{job="slimfleet",hub_id="sick"}', values: 0x29 1x30}
    alert_rule_test:
      - eval_time: 60m
        alertname: SlimfleetNodeSilent
        exp_alerts:
          - exp_labels: {severity: warning, hub_id: sick}
            exp_annotations: {summary: "sick has been silent for over 10 minutes, or has never dialled"}
      - eval_time: 60m
        alertname: SlimfleetBacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, hub_id: sick}
            exp_annotations: {summary: "The backlog of sick keeps growing"}
      - eval_time: 60m
        alertname: SlimfleetNodeFull
        exp_alerts:
          - exp_labels: {severity: critical, hub_id: sick}
            exp_annotations: {summary: "sick refuses new chunks"}
      - eval_time: 60m
        alertname: SlimfleetNodeLostChunks
        exp_alerts:
          - exp_labels: {severity: critical, hub_id: sick}
            exp_annotations: {summary: "sick has lost chunks"}
