# Only Alertmanager can tell you that the daemon is dead. Put a real receiver in the copy of this
# file in deploy/local: the URL below leads nowhere.
receivers:
  - name: service
    webhook_configs:
      - url: &webhook http://alerts.invalid/echowatch

  - name: plant
    webhook_configs:
      - url: *webhook
        # These alerts also end when the daemon does, and that must not read as "damage resolved".
        send_resolved: false

route:
  receiver: service
  group_by: [alertname, site]
  group_wait: 30s
  repeat_interval: 12h
  routes:
    - matchers: [about="plant"]
      receiver: plant

inhibit_rules:
  - source_matchers: [alertname="EchowatchNotReady"]
    target_matchers: [alertname="EchowatchBacklog"]
    equal: [instance]
