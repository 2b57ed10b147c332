apiVersion: 1

datasources:
  - name: PostgreSQL
    uid: postgres
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: grafana
    jsonData:
      database: echowatch
      sslmode: disable # The connection stays inside the containers' own network.
      postgresVersion: 1500 # Means 15 or later.
      maxOpenConns: 8
      maxIdleConns: 2
    secureJsonData:
      password: $__file{/run/secrets/database-grafana}

  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
