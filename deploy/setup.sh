#!/bin/sh
# Fills deploy/local with this installation's passwords, certificate and settings.
# A file that exists is kept, so running it again is safe.
set -eu

case ${1:-} in
    '' | -* | *[!A-Za-z0-9.:-]*)
        echo "usage: $0 HOST    (the name or IP address by which gateways reach this machine)" >&2
        exit 2 ;;
    *:*) subject="IP:$1" ;;
    *[!0-9.]*) subject="DNS:$1" ;;
    *) subject="IP:$1" ;;
esac

cd "$(dirname "$0")"
mkdir -p local
# The folder keeps other users out. Its files must be readable by each container's own user.
chmod 700 local
umask 022
cd local

for name in broker-echowatch broker-simulator database-postgres database-echowatch \
    database-grafana grafana-admin page-operator page-prometheus; do
    [ -s $name ] || openssl rand -hex 16 > $name
done

if [ ! -s broker.crt ]; then
    # Gateways trust this one certificate, and must not all drop off on the day it expires.
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 10950 \
        -subj /CN=echowatch -addext "subjectAltName=$subject" \
        -addext keyUsage=digitalSignature,keyCertSign -keyout broker.key -out broker.crt
    chmod 644 broker.key
fi

[ -s alertmanager.yml ] || cat ../alertmanager/alertmanager.yml > alertmanager.yml

[ -s simulator.toml ] || cat > simulator.toml <<END
[broker]
username = "simulator"
password = "$(cat broker-simulator)"
END

[ -s echowatch.toml ] || cat > echowatch.toml <<END
database = "postgresql://echowatch:$(cat database-echowatch)@postgres:5432/echowatch"

[broker]
url = "mqtt://mosquitto:1883"
username = "echowatch"
password = "$(cat broker-echowatch)"

[http]
listen = "0.0.0.0:8080"
public_url = "http://localhost:8080"  # How people reach the page. Messages link to it.
hosts = ["echowatch"]

[http.users]
operator = { role = "operator", password = "$(cat page-operator)" }
prometheus = { role = "viewer", password = "$(cat page-prometheus)" }

[notify.receivers]
# integrity = "mailtos://USER:PASSWORD@mail.example.com?to=integrity@example.com"
END

cat <<END
Now say where alerts go, in deploy/local/echowatch.toml and deploy/local/alertmanager.yml,
and run: docker compose up -d

The page  http://localhost:8080  user operator, password in deploy/local/page-operator
Grafana   http://localhost:3000  user admin, password in deploy/local/grafana-admin
Gateways  mqtts://$1:8883  with deploy/local/broker.crt as their ca_file
END
