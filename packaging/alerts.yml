# Example Prometheus alert rules for slimhub. They expect the scrape job to be called slimhub.
groups:
  - name: slimhub
    rules:
      - alert: SlimhubDown
        # What to do: Read the log, and look up the exit status in docs/reference/commands.md.
        expr: up{job="slimhub"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: SlimhubStalled
        # What to do: Check the disk and the kernel's log.
        expr: slimhub_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sends no ACKs: its disk does not answer"

      - alert: SlimhubUplinkDown
        # What to do: slimhub status and the log give the cause.
        expr: slimhub_uplinks_up < slimhub_uplinks
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach an endpoint that it dials"

      - alert: SlimhubCritical
        # What to do: Bring a consumer up, or free space on the file system.
        expr: slimhub_level == 2 unless slimhub_draining == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new chunks: it is full"

      - alert: SlimhubDraining
        # What to do: Retire it, or start it without --drain.
        expr: slimhub_draining == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been draining for 6 hours"

      - alert: SlimhubLosingChunks
        # What to do: Bring a consumer up. Raise --capacity or --ttl, or use --on-full reject.
        expr: increase(slimhub_evicted_total[15m]) + increase(slimhub_expired_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses chunks that nobody confirmed"

      - alert: SlimhubChunksDropped
        # What to do: Check that it was meant.
        expr: increase(slimhub_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "An operator dropped chunks on {{ $labels.instance }}"

      - alert: SlimhubReadErrors
        # What to do: See "Blocks that cannot be read" in docs/guides/recovery.md.
        expr: increase(slimhub_read_error_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read parts of its ring"

      # Not a rate: damage is often found at the start, before the first scrape.
      - alert: SlimhubDiskDamage
        # What to do: Check the disk, and see "Damage" in docs/guides/recovery.md.
        expr: slimhub_corrupt_total > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found damaged chunks on its disk"

      - alert: SlimhubFilling
        # What to do: Find out why the consumer is behind.
        expr: predict_linear(slimhub_until_high_mark_bytes[1h], 6 * 3600) <= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at its high mark, or will be within 6 hours"

      # An older hub has only the second age.
      - alert: SlimhubNotConsumed
        # What to do: Check the consumer and its link.
        expr: >-
          (slimhub_oldest_pending_real_age_seconds or slimhub_oldest_pending_age_seconds) > 3600
          and slimhub_last_confirm_age_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds chunks, and none was confirmed for an hour"

      # The age grows by a second each second only while the same chunk stays the oldest.
      - alert: SlimhubPoisonChunk
        # What to do: Find the chunk and drop it, as docs/guides/fleet.md shows.
        expr: >-
          slimhub_oldest_pending_real_age_seconds > 3600 and deriv(slimhub_oldest_pending_real_age_seconds[15m]) > 0.9
          and increase(slimhub_confirmed_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps an old chunk while others are confirmed"

      - alert: SlimhubCertificateExpiring
        # What to do: Renew it, as docs/reference/certificates.md shows. NHSP's certificate is not watched.
        expr: (slimhub_certificate_expiry_timestamp_seconds > 0) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.instance }} expires within 30 days"

      - alert: SlimhubCertificateExpiringSoon
        # What to do: Renew it now.
        expr: (slimhub_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
        labels: {severity: critical}
        annotations:
          summary: "A certificate of {{ $labels.instance }} expires within 7 days, or has expired"

      - alert: SlimhubFileSystemFilling
        # What to do: Free space. If the ring has the file system to itself, raise this threshold.
        expr: slimhub_file_system_used_ratio >= 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The file system under {{ $labels.instance }} is 85% full"

      - alert: SlimhubSlowDisk
        # What to do: Look for other writers, or a worn disk.
        expr: histogram_quantile(0.99, rate(slimhub_sync_duration_seconds_bucket[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over 250 ms"
