#!/bin/sh
# Runs the broker and keeps its accounts, in the current folder. See docs/deploying.md.
set -eu
umask 077

usage() {
    cat >&2 <<END
usage: broker.sh gateway NAME SITE [SENSOR...]   may send for these sensors, or the whole site
       broker.sh reader NAME                     may read alarms and the daemon's status
       broker.sh remove NAME
       broker.sh start
END
    exit 2
}

fail() {
    echo "broker.sh: $1" >&2
    exit 2
}

check_name() {
    case $1 in
        echowatch | simulator) fail "the account $1 is built in" ;;
        '' | [.-]* | *[!A-Za-z0-9._-]*) fail "an account's name is letters, digits, '.', '_' and '-'" ;;
    esac
}

check_levels() {
    for level; do
        case $level in
            '' | *[/+#[:cntrl:]]*) fail "a site or sensor cannot be empty or hold '/', '+' or '#'" ;;
        esac
    done
}

gateway_rules() {
    site=$1
    shift
    [ $# -gt 0 ] || set -- +
    for sensor; do
        printf 'topic write echowatch/v1/in/%s/%s/#\n' "$site" "$sensor"
        printf 'topic read echowatch/v1/out/receipts/%s/%s\n' "$site" "$sensor"
    done
}

reader_rules() {
    printf 'topic read echowatch/v1/out/%s/#\n' alarms status
}

daemon_rules() {
    printf 'topic %s\n' 'read echowatch/v1/in/#' 'write echowatch/v1/out/#'
}

# Takes a name and a password, and the rules on standard input.
save_account() {
    mkdir -p accounts
    { echo "user $1"; cat; } > "accounts/$1.acl"
    printf '%s:%s\n' "$1" "$2" > hashing
    mosquitto_passwd -U hashing
    mv hashing "accounts/$1.password"
}

# Takes a name, and the rules on standard input. Prints the new password.
add_account() {
    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    save_account "$1" "$password"
    reload
    echo "$password"
}

gather() {
    cat accounts/*.password > passwords
    cat accounts/*.acl > acl
}

reload() {
    gather
    kill -HUP "$(cat pid)"
}

case ${1:-}:$# in
    start:1)
        daemon_rules | save_account echowatch "$(cat /run/secrets/broker-echowatch)"
        gateway_rules simulated | save_account simulator "$(cat /run/secrets/broker-simulator)"
        gather
        echo $$ > pid
        exec mosquitto -c "$(dirname "$0")/mosquitto.conf" ;;
    gateway:[12]) usage ;;
    gateway:*)
        name=$2
        shift 2
        check_name "$name"
        check_levels "$@"
        gateway_rules "$@" | add_account "$name" ;;
    reader:2)
        check_name "$2"
        reader_rules | add_account "$2" ;;
    remove:2)
        check_name "$2"
        [ -f "accounts/$2.acl" ] || fail "there is no account $2"
        rm "accounts/$2.password" "accounts/$2.acl"
        reload ;;
    *) usage ;;
esac
