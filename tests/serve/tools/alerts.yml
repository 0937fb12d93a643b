# For `promtool test rules`. The instance "well" has values next to those that raise an alert.
rule_files: [../../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="towline", group="gone", instance="ill"}', values: 0x30 }
      - { series: 'up{job="towline", group="waiting", instance="standby"}', values: 1x30 }
      - { series: 'towline_serving{job="towline", group="waiting", instance="standby"}', values: 0x30 }
      - { series: 'up{job="towline", group="pair", instance="well"}', values: 1x30 }
      - { series: 'towline_serving{job="towline", group="pair", instance="well"}', values: 1x30 }
      - { series: 'towline_serving{job="towline", group="pair", instance="standby"}', values: 0x30 }
      - { series: 'towline_lease_remaining_seconds{instance="ill"}', values: 0x30 }
      - { series: 'towline_lease_remaining_seconds{instance="well"}', values: 4x28 0 4 }
      - { series: 'towline_lease_epoch{instance="ill"}', values: 1x10 2x10 3x10 }
      - { series: 'towline_lease_epoch{instance="well"}', values: 1x10 2x20 }
      - { series: 'towline_store_responsive{instance="ill"}', values: 0x30 }
      - { series: 'towline_store_sync_seconds_bucket{instance="ill", le="0.25"}', values: 0+90x30 }
      - { series: 'towline_store_sync_seconds_bucket{instance="ill", le="1"}', values: 0+100x30 }
      - { series: 'towline_store_sync_seconds_bucket{instance="ill", le="+Inf"}', values: 0+100x30 }
      - { series: 'towline_store_bytes{instance="ill"}', values: 81x30 }
      - { series: 'towline_store_limit_bytes{instance="ill"}', values: 100x30 }
      - { series: 'towline_store_at_limit{instance="ill"}', values: 0x30 }
      - { series: 'towline_disk_full{instance="ill"}', values: 1x30 }
      - { series: 'towline_xa_branches_in_doubt{instance="ill"}', values: 1x30 }
      - { series: 'towline_xa_branches_in_doubt{instance="well"}', values: 1x20 0 1x10 }
      - { series: 'towline_queue_oldest_message_age_seconds{queue="stuck"}', values: 0+60x30 }
      - { series: 'towline_queue_obstacle{queue="stuck", reason="paused"}', values: 1x30 }
      - { series: 'towline_queue_obstacle{queue="stuck", reason="flow-control"}', values: 1x30 }
      - { series: 'towline_queue_oldest_message_age_seconds{queue="slow"}', values: 0+60x30 }
      - { series: 'towline_queue_oldest_message_age_seconds{queue="young"}', values: 800x30 }
      - { series: 'towline_queue_obstacle{queue="young", reason="no-consumer"}', values: 1x30 }
      - { series: 'towline_queue_oldest_message_age_seconds{queue="dead"}', values: 0+60x30 }
      - { series: 'towline_queue_obstacle{queue="dead", reason="no-consumer"}', values: 1x30 }
      - { series: 'towline_queue_dead_letters{queue="dead"}', values: 1x30 }
      - { series: 'towline_subscription_oldest_message_age_seconds{subscription="away"}', values: 4000x30 }
      - { series: 'towline_dropped_total{cause="full"}', values: 0x25 1x5 }
      - { series: 'towline_dropped_total{cause="expired"}', values: 0+1x30 }
      - { series: 'towline_link_up{link="down"}', values: 0x30 }
      - { series: 'towline_link_stopped{link="down"}', values: 0x30 }
      - { series: 'towline_link_up{link="stopped"}', values: 0x30 }
      - { series: 'towline_link_stopped{link="stopped"}', values: 1x30 }
      - { series: 'towline_link_failing_consumers{link="refused"}', values: 1x30 }
      - { series: 'towline_link_lag_seconds_sum{link="slow"}', values: 0+700x30 }
      - { series: 'towline_link_lag_seconds_count{link="slow"}', values: 0+10x30 }
      - { series: 'towline_link_lag_seconds_sum{link="idle"}', values: 700x30 }
      - { series: 'towline_link_lag_seconds_count{link="idle"}', values: 1x30 }
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: '{alertname="TowlineUnreachable", group="gone", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineNotServing", group="gone"}' }
          - { value: 1, labels: '{alertname="TowlineNotServing", group="waiting"}' }
          - { value: 1, labels: '{alertname="TowlineLeaseUnseen", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineLeaseFlapping", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineStoreHung", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineSyncsSlow", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineStoreFilling", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineStoreFull", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineBranchesInDoubt", instance="ill"}' }
          - { value: 1, labels: '{alertname="TowlineQueueStuck", queue="stuck", reason="paused"}' }
          - { value: 1, labels: '{alertname="TowlineQueueStuck", queue="stuck", reason="flow-control"}' }
          - { value: 1, labels: '{alertname="TowlineQueueBehind", queue="slow"}' }
          - { value: 1, labels: '{alertname="TowlineSubscriptionBehind", subscription="away"}' }
          - { value: 1, labels: '{alertname="TowlineDeadLetters", queue="dead"}' }
          - { value: 1, labels: '{alertname="TowlineDroppingMessages", cause="full"}' }
          - { value: 1, labels: '{alertname="TowlineLinkDown", link="down"}' }
          - { value: 1, labels: '{alertname="TowlineLinkFailing", link="refused"}' }
          - { value: 1, labels: '{alertname="TowlineLinkLagging", link="slow"}' }
