# promtool test rules rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: damage fires until it is acknowledged, and again when it grows
    interval: 1m
    input_series:
      - series: echowatch_alarms{site="north", sensor="ring-1", kind="damage", state="raised"}
        values: 1 1 stale _ 1
      - series: echowatch_alarms{site="north", sensor="ring-1", kind="damage", state="acknowledged"}
        values: _ _ 1 1 stale
    alert_rule_test:
      - alertname: EchowatchDamage
        eval_time: 0m
        exp_alerts: &damage
          - exp_labels: { severity: critical, about: plant, site: north, sensor: ring-1 }
            exp_annotations: { summary: Unacknowledged damage at north/ring-1 }
      - { alertname: EchowatchDamage, eval_time: 3m, exp_alerts: [] }
      - { alertname: EchowatchDamage, eval_time: 4m, exp_alerts: *damage }
      - { alertname: EchowatchSensorFault, eval_time: 0m, exp_alerts: [] }

  - name: a site's silent sensors are one alert, apart from its sensor faults
    interval: 1m
    input_series:
      - { series: 'echowatch_alarms{site="north", sensor="a", kind="silence", state="raised"}', values: "1" }
      - { series: 'echowatch_alarms{site="north", sensor="b", kind="silence", state="raised"}', values: "1" }
      - { series: 'echowatch_alarms{site="north", sensor="c", kind="silence", state="shelved"}', values: "1" }
      - { series: 'echowatch_alarms{site="north", sensor="d", kind="frozen", state="raised"}', values: "1" }
    alert_rule_test:
      - alertname: EchowatchSilence
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, about: plant, site: north }
            exp_annotations: { summary: "Silent sensors at north: 2" }
      - alertname: EchowatchSensorFault
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, about: plant, site: north, sensor: d, kind: frozen }
            exp_annotations: { summary: Sensor fault (frozen) at north/d }
      - { alertname: EchowatchDamage, eval_time: 0m, exp_alerts: [] }

  - name: a restart is not a dead daemon
    interval: 1m
    input_series:
      - { series: 'up{job="echowatch", instance="a"}', values: 1 0 0 1 0 0 0 }
    alert_rule_test:
      - { alertname: EchowatchDown, eval_time: 2m, exp_alerts: [] }
      - alertname: EchowatchDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, about: service, job: echowatch, instance: a }
            exp_annotations: &down
              summary: The daemon does not answer, so damage would go unnoticed

  - name: a daemon that is not scraped at all is dead too
    interval: 1m
    alert_rule_test:
      - alertname: EchowatchDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, about: service, job: echowatch }
            exp_annotations: *down

  - name: a standby may be unready
    interval: 1m
    input_series:
      - { series: 'echowatch_ready{instance="a"}', values: 0x5 }
      - { series: 'echowatch_standby{instance="a"}', values: 0x5 }
      - { series: 'echowatch_ready{instance="b"}', values: 0x5 }
      - { series: 'echowatch_standby{instance="b"}', values: 1x5 }
    alert_rule_test:
      - { alertname: EchowatchNotReady, eval_time: 4m, exp_alerts: [] }
      - alertname: EchowatchNotReady
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, about: service, instance: a }
            exp_annotations: { summary: The daemon is not taking readings; its /readyz says why }

  - name: a backlog fires only if it lasts
    interval: 1m
    input_series:
      - { series: echowatch_backlog_age_seconds, values: 90x5 0 90x10 }
    alert_rule_test:
      - { alertname: EchowatchBacklog, eval_time: 12m, exp_alerts: [] }
      - alertname: EchowatchBacklog
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, about: service }
            exp_annotations: { summary: Readings arrive faster than they are stored }

  - name: a failing receiver is named
    interval: 1m
    input_series:
      - { series: 'echowatch_outbox_oldest_seconds{receiver="mail"}', values: 0+60x11 }
      - { series: 'echowatch_outbox_oldest_seconds{receiver="mqtt"}', values: 0x11 }
    alert_rule_test:
      - { alertname: EchowatchNotificationsFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: EchowatchNotificationsFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, about: service, receiver: mail }
            exp_annotations:
              summary: Alarms have not reached the receiver mail for over 10 minutes

  - name: single events fire, and old ones do not
    interval: 1m
    input_series:
      - { series: 'echowatch_messages_total{status="stored"}', values: 0+1x130 }
      - { series: 'echowatch_messages_total{status="rejected"}', values: 0 1x129 }
      - { series: echowatch_missing_acquisitions_total, values: 0 3x129 }
      - { series: 'echowatch_faults_total{part="channel"}', values: 0 1x129 }
    alert_rule_test:
      - alertname: EchowatchRejections
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, about: service, status: rejected }
            exp_annotations: { summary: Messages are being rejected; the page lists the reasons }
      - alertname: EchowatchGaps
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, about: service }
            exp_annotations: { summary: A gateway's sequence numbers have skipped acquisitions }
      - alertname: EchowatchFaults
        eval_time: 90m
        exp_alerts:
          - exp_labels: { severity: warning, about: service, part: channel }
            exp_annotations:
              summary: The daemon contained an internal error (channel); see its log
      - { alertname: EchowatchRejections, eval_time: 130m, exp_alerts: [] }
      - { alertname: EchowatchGaps, eval_time: 130m, exp_alerts: [] }
      - { alertname: EchowatchFaults, eval_time: 130m, exp_alerts: [] }
