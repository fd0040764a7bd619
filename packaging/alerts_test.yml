# For `promtool test rules`: every alert fires for a hub with every fault, and none for a sound one.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="slimhub",instance="sound"}', values: 1+0x60}
      - {series: 'slimhub_level{job="slimhub",instance="sound"}', values: 1+0x60}
      - {series: 'slimhub_evicted_total{job="slimhub",instance="sound"}', values: 9+0x60}
      - {series: 'slimhub_expired_total{job="slimhub",instance="sound"}', values: 0+0x60}
      - {series: 'slimhub_corrupt_total{job="slimhub",instance="sound"}', values: 0+0x60}
      - {series: 'slimhub_until_high_mark_bytes{job="slimhub",instance="sound"}', values: 9000-1x60}
      - {series: 'slimhub_oldest_pending_age_seconds{job="slimhub",instance="sound"}', values: 5+0x60}
      - {series: 'slimhub_last_confirm_age_seconds{job="slimhub",instance="sound"}', values: 4000+60x60}
      - {series: 'slimhub_file_system_used_ratio{job="slimhub",instance="sound"}', values: 0.8+0x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sound",le="0.25"}', values: 0+100x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sound",le="1"}', values: 0+100x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sound",le="+Inf"}', values: 0+100x60}
      - {series: 'up{job="slimhub",instance="sick"}', values: 0+0x60}
      - {series: 'slimhub_level{job="slimhub",instance="sick"}', values: 2+0x60}
      - {series: 'slimhub_evicted_total{job="slimhub",instance="sick"}', values: 0+1x60}
      - {series: 'slimhub_expired_total{job="slimhub",instance="sick"}', values: 0+0x60}
      - {series: 'slimhub_corrupt_total{job="slimhub",instance="sick"}', values: 1+0x60}
      - {series: 'slimhub_until_high_mark_bytes{job="slimhub",instance="sick"}', values: 9000-100x60}
      - {series: 'slimhub_oldest_pending_age_seconds{job="slimhub",instance="sick"}', values: 4000+60x60}
      - {series: 'slimhub_last_confirm_age_seconds{job="slimhub",instance="sick"}', values: 4000+60x60}
      - {series: 'slimhub_file_system_used_ratio{job="slimhub",instance="sick"}', values: 0.9+0x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sick",le="0.25"}', values: 0+50x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sick",le="1"}', values: 0+100x60}
      - {series: 'slimhub_sync_duration_seconds_bucket{job="slimhub",instance="sick",le="+Inf"}', values: 0+100x60}
    alert_rule_test:
      - alertname: SlimhubDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick does not answer"}
      - alertname: SlimhubCritical
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick refuses new chunks: it is full"}
      - alertname: SlimhubLosingChunks
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick loses chunks that nobody confirmed"}
      - alertname: SlimhubDiskDamage
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick found damaged chunks on its disk"}
      - alertname: SlimhubFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "sick is at its high mark, or will be within 6 hours"}
      - alertname: SlimhubNotConsumed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "sick holds chunks, and none was confirmed for an hour"}
      - alertname: SlimhubFileSystemFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "The file system under sick is 85% full"}
      - alertname: SlimhubSlowDisk
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "Syncs on sick take over 250 ms"}

  - interval: 1m
    input_series:
      - {series: 'slimhub_stalled{job="slimhub",instance="sound"}', values: 0+0x60}
      - {series: 'slimhub_stalled{job="slimhub",instance="sick"}', values: 1+0x60}
      - {series: 'slimhub_uplinks{job="slimhub",instance="sound"}', values: 2+0x60}
      - {series: 'slimhub_uplinks{job="slimhub",instance="sick"}', values: 2+0x60}
      - {series: 'slimhub_uplinks_up{job="slimhub",instance="sound"}', values: 2+0x60}
      - {series: 'slimhub_uplinks_up{job="slimhub",instance="sick"}', values: 1+0x60}
      - {series: 'slimhub_dropped_total{job="slimhub",instance="sound"}', values: 4+0x60}
      - {series: 'slimhub_dropped_total{job="slimhub",instance="sick"}', values: 0+1x60}
      - {series: 'slimhub_read_error_total{job="slimhub",instance="sound"}', values: 4+0x60}
      - {series: 'slimhub_read_error_total{job="slimhub",instance="sick"}', values: 0+1x60}
      # The sound hub works through a backlog of old chunks.
      - {series: 'slimhub_oldest_pending_real_age_seconds{job="slimhub",instance="sound"}', values: 9000+10x60}
      - {series: 'slimhub_oldest_pending_real_age_seconds{job="slimhub",instance="sick"}', values: 9000+60x60}
      - {series: 'slimhub_confirmed_total{job="slimhub",instance="sound"}', values: 0+100x60}
      - {series: 'slimhub_confirmed_total{job="slimhub",instance="sick"}', values: 0+100x60}
      # No certificate, and ones that expire after 60, 20 and 3 days.
      - {series: 'slimhub_certificate_expiry_timestamp_seconds{job="slimhub",instance="plain"}', values: 0+0x60}
      - {series: 'slimhub_certificate_expiry_timestamp_seconds{job="slimhub",instance="sound"}', values: 5184000+0x60}
      - {series: 'slimhub_certificate_expiry_timestamp_seconds{job="slimhub",instance="ageing"}', values: 1728000+0x60}
      - {series: 'slimhub_certificate_expiry_timestamp_seconds{job="slimhub",instance="sick"}', values: 259200+0x60}
    alert_rule_test:
      - alertname: SlimhubStalled
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick sends no ACKs: its disk does not answer"}
      - alertname: SlimhubUplinkDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "sick cannot reach an endpoint that it dials"}
      - alertname: SlimhubChunksDropped
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "An operator dropped chunks on sick"}
      - alertname: SlimhubReadErrors
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "sick cannot read parts of its ring"}
      - alertname: SlimhubPoisonChunk
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "sick keeps an old chunk while others are confirmed"}
      - alertname: SlimhubCertificateExpiring
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: ageing, severity: warning}
            exp_annotations: {summary: "A certificate of ageing expires within 30 days"}
          - exp_labels: {job: slimhub, instance: sick, severity: warning}
            exp_annotations: {summary: "A certificate of sick expires within 30 days"}
      - alertname: SlimhubCertificateExpiringSoon
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: sick, severity: critical}
            exp_annotations: {summary: "A certificate of sick expires within 7 days, or has expired"}

  # A draining hub is at Critical on purpose. This one was switched off for days, which only its real age shows.
  - interval: 1m
    input_series:
      - {series: 'slimhub_level{job="slimhub",instance="leaving"}', values: 2+0x420}
      - {series: 'slimhub_draining{job="slimhub",instance="leaving"}', values: 1+0x420}
      - {series: 'slimhub_oldest_pending_age_seconds{job="slimhub",instance="leaving"}', values: 5+0x420}
      - {series: 'slimhub_oldest_pending_real_age_seconds{job="slimhub",instance="leaving"}', values: 300000+60x420}
      - {series: 'slimhub_last_confirm_age_seconds{job="slimhub",instance="leaving"}', values: 4000+60x420}
    alert_rule_test:
      - alertname: SlimhubCritical
        eval_time: 1h
        exp_alerts: []
      - alertname: SlimhubDraining
        eval_time: 1h
        exp_alerts: []
      - alertname: SlimhubDraining
        eval_time: 7h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: leaving, severity: warning}
            exp_annotations: {summary: "leaving has been draining for 6 hours"}
      - alertname: SlimhubNotConsumed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: slimhub, instance: leaving, severity: warning}
            exp_annotations: {summary: "leaving holds chunks, and none was confirmed for an hour"}
