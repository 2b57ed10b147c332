# Run deploy/setup.sh once, then `docker compose up -d`. See docs/deploying.md.
name: echowatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Rotates, unlike the default.

x-confined: &confined
  <<: *service
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  echowatch:
    <<: *confined
    build: .
    init: true
    environment:
      ECHOWATCH_CONFIG: /run/secrets/echowatch.toml
      HEALTH_PATH: readyz # The simulator must wait until the daemon has subscribed.
    secrets: [echowatch.toml]
    volumes:
      - echowatch:/var/lib/echowatch
    ports: ["${PAGES_ADDRESS:-127.0.0.1}:8080:8080"]
    stop_grace_period: 1m
    # Also makes it stop first, while it can still commit and acknowledge.
    depends_on: [mosquitto, postgres]

  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0.22
    user: "1883:1883"
    working_dir: /mosquitto/data
    command: [sh, /mosquitto/config/broker.sh, start]
    secrets: [broker.crt, broker.key, broker-echowatch, broker-simulator]
    volumes:
      - ./deploy/mosquitto:/mosquitto/config:ro
      - mosquitto:/mosquitto/data
    ports: ["8883:8883"]
    stop_grace_period: 1m # It saves its queues as it stops.

  postgres:
    <<: *service
    image: postgres:17.6-bookworm
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/database-postgres
      POSTGRES_INITDB_ARGS: --data-checksums
    command: [postgres, -c, max_wal_size=4GB]
    shm_size: 256mb
    secrets: [database-postgres, database-echowatch, database-grafana]
    volumes:
      - ./deploy/postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
    stop_grace_period: 1m

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=10GB
    secrets: [page-prometheus]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/run/secrets/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    secrets: [alertmanager.yml]
    volumes:
      - alertmanager:/alertmanager

  grafana:
    <<: *confined
    image: grafana/grafana:12.2.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-admin
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      # A plant is offline.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    secrets: [grafana-admin, database-grafana]
    volumes:
      - ./deploy/grafana/datasources.yml:/etc/grafana/provisioning/datasources/echowatch.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/echowatch.yml:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["${PAGES_ADDRESS:-127.0.0.1}:3000:3000"]

  simulator:
    <<: *confined
    profiles: [simulator]
    build: .
    init: true
    restart: "no"
    command: [simulate, sudden, --broker, "mqtt://mosquitto:1883"]
    environment:
      ECHOWATCH_CONFIG: /run/secrets/simulator.toml
    secrets: [simulator.toml]
    healthcheck:
      disable: true
    depends_on:
      echowatch:
        condition: service_healthy

volumes:
  echowatch:
  mosquitto:
  postgres:
  prometheus:
  alertmanager:
  grafana:

secrets:
  echowatch.toml: { file: deploy/local/echowatch.toml }
  simulator.toml: { file: deploy/local/simulator.toml }
  alertmanager.yml: { file: deploy/local/alertmanager.yml }
  broker.crt: { file: deploy/local/broker.crt }
  broker.key: { file: deploy/local/broker.key }
  broker-echowatch: { file: deploy/local/broker-echowatch }
  broker-simulator: { file: deploy/local/broker-simulator }
  database-postgres: { file: deploy/local/database-postgres }
  database-echowatch: { file: deploy/local/database-echowatch }
  database-grafana: { file: deploy/local/database-grafana }
  grafana-admin: { file: deploy/local/grafana-admin }
  page-prometheus: { file: deploy/local/page-prometheus }
