groups:
  # These follow alarms that nobody has acknowledged, shelved or closed.
  - name: plant
    rules:
      - alert: EchowatchDamage
        expr: max by (site, sensor) (echowatch_alarms{kind="damage", state="raised"}) > 0
        labels: { severity: critical, about: plant }
        annotations:
          summary: Unacknowledged damage at {{ $labels.site }}/{{ $labels.sensor }}

      - alert: EchowatchSilence
        # One alert for a site, since its sensors usually fall silent together.
        expr: count by (site) (max by (site, sensor) (echowatch_alarms{kind="silence", state="raised"}))
        labels: { severity: warning, about: plant }
        annotations:
          summary: "Silent sensors at {{ $labels.site }}: {{ $value }}"

      - alert: EchowatchSensorFault
        expr: max by (site, sensor, kind) (echowatch_alarms{kind!~"damage|silence", state="raised"}) > 0
        labels: { severity: warning, about: plant }
        annotations:
          summary: Sensor fault ({{ $labels.kind }}) at {{ $labels.site }}/{{ $labels.sensor }}

  - name: service
    rules:
      - alert: EchowatchDown
        expr: up{job="echowatch"} == 0 or absent(up{job="echowatch"})
        for: 2m
        labels: { severity: critical, about: service }
        annotations:
          summary: The daemon does not answer, so damage would go unnoticed

      - alert: EchowatchNotReady
        expr: echowatch_ready == 0 unless echowatch_standby == 1
        for: 5m
        labels: { severity: critical, about: service }
        annotations:
          summary: The daemon is not taking readings; its /readyz says why

      - alert: EchowatchBacklog
        expr: echowatch_backlog_age_seconds > 30
        for: 10m
        labels: { severity: warning, about: service }
        annotations:
          summary: Readings arrive faster than they are stored

      - alert: EchowatchNotificationsFailing
        expr: echowatch_outbox_oldest_seconds > 600
        labels: { severity: critical, about: service }
        annotations:
          summary: Alarms have not reached the receiver {{ $labels.receiver }} for over 10 minutes

      - alert: EchowatchRejections
        expr: increase(echowatch_messages_total{status="rejected"}[2h]) > 0
        labels: { severity: warning, about: service }
        annotations:
          summary: Messages are being rejected; the page lists the reasons

      - alert: EchowatchGaps
        expr: increase(echowatch_missing_acquisitions_total[2h]) > 0
        labels: { severity: warning, about: service }
        annotations:
          summary: A gateway's sequence numbers have skipped acquisitions

      - alert: EchowatchFaults
        expr: increase(echowatch_faults_total[2h]) > 0
        labels: { severity: warning, about: service }
        annotations:
          summary: The daemon contained an internal error ({{ $labels.part }}); see its log
