# Prometheus rules for Towline. They expect the job `towline`, and one `group` label for a broker and its standbys.
groups:
  - name: towline-broker
    rules:
      - alert: TowlineUnreachable
        expr: up{job="towline"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: TowlineNotServing
        expr: max by (job, group) (up{job="towline"}) unless max by (job, group) (towline_serving) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No broker of the group {{ $labels.group }} is known to serve."

      - alert: TowlineLeaseUnseen
        expr: towline_lease_remaining_seconds == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sees no holder of the lease, and cannot take it. Check its database."

      - alert: TowlineLeaseFlapping
        expr: changes(towline_lease_epoch[30m]) >= 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing the lease and taking it again."

      - alert: TowlineStoreHung
        expr: towline_store_responsive == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The store of {{ $labels.instance }} does not answer, so persistent sends wait."

      - alert: TowlineSyncsSlow
        expr: histogram_quantile(0.99, rate(towline_store_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One sync in a hundred on {{ $labels.instance }} takes {{ $value | humanizeDuration }}."

      - alert: TowlineStoreFilling
        expr: towline_store_bytes / towline_store_limit_bytes > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The store of {{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit."

      - alert: TowlineStoreFull
        expr: towline_store_at_limit + towline_disk_full > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes no persistent messages: its store is at its limit or its disk is full."

      - alert: TowlineBranchesInDoubt
        expr: min_over_time(towline_xa_branches_in_doubt[15m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has long had XA branches that no transaction manager resolves."

  - name: towline-messages
    rules:
      - alert: TowlineQueueStuck
        expr: |
          towline_queue_obstacle * ignoring (reason) group_left towline_queue_oldest_message_age_seconds > 900
            unless ignoring (reason) towline_queue_dead_letters
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} has a message of {{ $value | humanizeDuration }}: {{ $labels.reason }}."

      - alert: TowlineQueueBehind
        expr: |
          towline_queue_oldest_message_age_seconds > 900
            unless towline_queue_dead_letters unless ignoring (reason) towline_queue_obstacle
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The consumers of {{ $labels.queue }} are {{ $value | humanizeDuration }} behind."

      - alert: TowlineSubscriptionBehind
        expr: towline_subscription_oldest_message_age_seconds > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subscription }} of {{ $labels.client_id }} is {{ $value | humanizeDuration }} behind."

      - alert: TowlineDeadLetters
        expr: towline_queue_dead_letters > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} dead letters."

      - alert: TowlineDroppingMessages
        expr: increase(towline_dropped_total{cause!~"expired|unmatched"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} drops messages: {{ $labels.cause }}. Its log names their destinations."

  - name: towline-federation
    rules:
      - alert: TowlineLinkDown
        expr: towline_link_up == 0 unless towline_link_stopped == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The link {{ $labels.link }} of {{ $labels.federation }} is not connected."

      - alert: TowlineLinkFailing
        expr: towline_link_failing_consumers > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An error holds up the link {{ $labels.link }}. `towline federation status` has it."

      - alert: TowlineLinkLagging
        expr: rate(towline_link_lag_seconds_sum[5m]) / rate(towline_link_lag_seconds_count[5m]) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Messages wait {{ $value | humanizeDuration }} for the link {{ $labels.link }}."
