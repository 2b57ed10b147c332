apiVersion: 1

providers:
  - name: echowatch
    folder: echowatch
    type: file
    options:
      path: /etc/grafana/dashboards
