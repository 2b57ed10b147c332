global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: echowatch
    basic_auth:
      username: prometheus
      password_file: /run/secrets/page-prometheus
    static_configs:
      - targets: ["echowatch:8080"]

  - job_name: alertmanager
    static_configs:
      - targets: ["alertmanager:9093"]
