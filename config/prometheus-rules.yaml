# Alerts for Prometheus. They expect a job named lineage-gateway that scrapes /metrics of each gateway.

groups:
  - name: lineage-gateway
    rules:
      # Clients notice these.
      - alert: LineageGatewayDown
        expr: up{job="lineage-gateway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check that it runs, and that the token has not expired."

      - alert: LineageRelayStalled
        expr: lineage_relay_stalled == 1 or lineage_process_up{process="relay"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The relay of {{ $labels.instance }} is not passing queries on."

      - alert: LineageUpstreamFailing
        expr: increase(lineage_upstream_failures_total[5m]) > 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the upstream {{ $labels.upstream }}."

      - alert: LineageClientsTurnedAway
        expr: increase(lineage_logins_refused_total{reason="full"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has reached max_connections for {{ $labels.upstream }}."

      - alert: LineageRelaySlow
        expr: histogram_quantile(0.99, rate(lineage_relay_delay_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queries wait for the relay of {{ $labels.instance }}. Give it a free core, or add a gateway."

      # Records are lost, or soon will be.
      - alert: LineageStatementsUnrecorded
        expr: increase(lineage_statements_gaps_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Statements ran through {{ $labels.instance }} and have no record. Its log says why."

      - alert: LineageJournalFilling
        expr: lineage_journal_bytes > 512 * 1024 * 1024  # half of the default journal.max_bytes
        labels: {severity: critical}
        annotations:
          summary: "The journal of {{ $labels.instance }} is half full. Once it is full, statements go unrecorded."

      - alert: LineageRecordsShortLived
        expr: lineage_store_holds_hours < 7 * 24  # about a quarter of the default retention.days
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At this rate, a size limit in [retention] removes the records of {{ $labels.instance }} within a week."

      - alert: LineageStoreDown
        expr: lineage_store_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read its store. Records wait in the journal."

      - alert: LineageRecorderBehind
        expr: min_over_time(lineage_statements_pending[10m]) > 10000
        labels: {severity: warning}
        annotations:
          summary: "The recorder of {{ $labels.instance }} has been behind for ten minutes."

      - alert: LineageExportLost
        expr: increase(lineage_export_lost_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The export {{ $labels.export }} will never deliver some records."

      - alert: LineageExportBehind
        expr: lineage_export_lag_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The export {{ $labels.export }} is held up. /api/v1/status says why."

      # Lineage is worse than it could be, or the gateway is unwell.
      - alert: LineageCatalogUnreadable
        expr: increase(lineage_catalog_read_failures_total[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read a catalog, so records have gaps. Run `lineage-gateway doctor`."

      - alert: LineageProcessRestarted
        expr: increase(lineage_process_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.process }} process of {{ $labels.instance }} died. The log says how."

      - alert: LineageReloadFailed
        expr: increase(lineage_reloads_total{outcome="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} of {{ $labels.instance }} failed, and the old settings still apply."
