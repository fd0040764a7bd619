# Example Prometheus alert rules for slimhub. They expect the scrape job to be called slimhub.
groups:
  - name: slimhub
    rules:
      - alert: SlimhubDown
        expr: up{job="slimhub"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SlimhubCritical
        expr: slimhub_level == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new chunks: it is full or draining"

      - alert: SlimhubLosingChunks
        expr: increase(slimhub_evicted_total[15m]) + increase(slimhub_expired_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} drops chunks that nobody confirmed"

      # Not a rate: damage is often found at the start, before the first scrape.
      - alert: SlimhubDiskDamage
        expr: slimhub_corrupt_total > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found damaged chunks on its disk"

      - alert: SlimhubFilling
        expr: predict_linear(slimhub_until_high_mark_bytes[1h], 6 * 3600) <= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its high mark, or will be within 6 hours"

      - alert: SlimhubNotConsumed
        expr: slimhub_oldest_pending_age_seconds > 3600 and slimhub_last_confirm_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds chunks, and none was confirmed for an hour"

      - alert: SlimhubFileSystemFilling
        expr: slimhub_file_system_used_ratio >= 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The file system under {{ $labels.instance }} is 85% full"

      - alert: SlimhubSlowDisk
        expr: histogram_quantile(0.99, rate(slimhub_sync_duration_seconds_bucket[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 250 ms"
