# Alert rules for Prometheus. runnel-on-call(7) leads from each alert to its cause.
# The rules for senders need `ev-stats --by app,owner --expect owners.csv` in the pipeline.
groups:
  - name: runnel-senders
    rules:
      - alert: RunnelSenderBad
        expr: >
          sum by (app, owner) (rate(runnel_group_marked_total[5m]))
          / sum by (app, owner) (rate(runnel_group_events_total[5m])) > 0.1
        for: 5m
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the events of {{ $labels.app }}
            ({{ $labels.owner }}) are marked

      # The time is 0 after a restart, so `for` gives each sender time to send again.
      - alert: RunnelSenderSilent
        expr: time() - max by (app, owner) (runnel_expected_last_seen_timestamp_seconds) > 600
        for: 10m
        annotations:
          summary: "{{ $labels.app }} ({{ $labels.owner }}) sends no events"

      # Set the threshold above the peak rate of your busiest application.
      - alert: RunnelSenderFlooding
        expr: sum by (app, owner) (rate(runnel_group_events_total[5m])) > 1000
        for: 5m
        annotations:
          summary: >-
            {{ $labels.app }} ({{ $labels.owner }}) sends {{ $value | humanize }} events a second

  - name: runnel-pipelines
    rules:
      # The second part finds a loss before the first scrape of a process.
      - alert: RunnelDataLoss
        expr: >
          increase(runnel_data_loss_total[15m]) > 0
          or (runnel_data_loss_total > 0
            unless last_over_time(runnel_data_loss_total[1d] offset 15m))
        annotations:
          summary: "{{ $labels.tool }} on {{ $labels.instance }} has lost data"

      - alert: RunnelStalled
        expr: >
          (runnel_stalled_seconds > 0 unless runnel_blocked_directories > 0)
          or runnel_stage_up == 0
        for: 2m
        annotations:
          summary: "{{ $labels.tool }} on {{ $labels.instance }} is stalled; run ev-ps there"

      # 1e9 bytes are a tenth of the default of ev-spool --max-size.
      - alert: RunnelSpoolFilling
        expr: runnel_spool_bytes > 1e9 and delta(runnel_spool_bytes[10m]) >= 0
        for: 5m
        annotations:
          summary: "A spool on {{ $labels.instance }} holds {{ $value | humanize1024 }}B"

      - alert: RunnelWatermarkStuck
        expr: runnel_blocked_directories > 0
        for: 30m
        annotations:
          summary: "A source delays _SUCCESS for {{ $value }} directories on {{ $labels.instance }}"

      # The last part finds a systemd unit that ran within the last hour, while others still run.
      - alert: RunnelDown
        expr: >
          runnel_pipelines == 0
          or time() - runnel_updated_timestamp_seconds > 60
          or (group by (instance, pipeline) (last_over_time(runnel_stage_up{pipeline=~"runnel.*"}[1h]))
            unless group by (instance, pipeline) (runnel_stage_up))
        for: 2m
        annotations:
          summary: "A pipeline is not running: {{ $labels.instance }} {{ $labels.pipeline }}"
