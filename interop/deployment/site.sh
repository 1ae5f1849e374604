#!/bin/bash
# A site's life, on the machine of test_real_systemd.py. It stops at the first thing that is wrong.
set -Eeuo pipefail
trap 'echo "Failed at line $LINENO"; journalctl -u sensorgate -n 40 --no-pager' ERR

# Emulation is slow, so the trials are short and modules are compiled only as they are used.
export SENSORGATE_TRIAL=2 PIP_COMPILE=0
START=1767225600
sent=0
step() { echo "== $* ($(cut -d. -f1 /proc/uptime) s)"; }
install_it() { /site/bundle/install.sh "$@"; }
refuses() { if install_it "$@"; then return 1; fi; }
runs() { systemctl is-active --quiet sensorgate && sensorgate --version | grep -F "$1"; }

# Each reading is the number of its slot.
send() {
    for ((slot = sent; slot < sent + $1; slot++)); do
        echo "{\"ts\": $((START + 30 * slot)), \"level\": $slot}"
    done | mosquitto_pub --topic sensors/tank --qos "${2:-1}" --stdin-line
    sent=$((sent + $1))
}

# All but the last few, whose slots are still open.
await_delivery() {
    for _ in {1..40}; do
        sleep 2
        count=$(grep -o '"level":[0-9]*' /site/output | sort -u | wc -l || true)
        if ((count >= sent - 2)); then return; fi
    done
    echo "Only $count of $sent readings came out"
    return 1
}

# Nothing is estimated, so whatever comes out was a reading.
configure() {
    cat >/etc/sensorgate/config.yaml <<'END'
source: {url: "mqtt://localhost"}
streams:
  site: {topics: ["sensors/{node}"], period: 30s, clock: data, imputer: none, outliers: []}
END
    systemctl reload-or-restart sensorgate
    sleep 10
}

step "The first release runs"
systemctl start sensorgate
mosquitto_sub --topic 'sensorgate/clean/#' --qos 1 --id consumer --disable-clean-session \
    >/site/output &
configure
runs 0.1.0
send 50
await_delivery

step "An upgrade migrates its store"
install_it
new=$(sensorgate --version)
[[ $new != *0.1.0* ]]
journalctl -u sensorgate --no-pager | grep "migrated the store"
send 50
await_delivery

step "Mosquitto keeps more than 1000 messages through a stop, even at QoS 0"
systemctl stop sensorgate
send 1500 0
systemctl start sensorgate
await_delivery

step "A version whose run crashes is never put in place"
pid=$(systemctl show sensorgate --property MainPID)
refuses --from /site/crashes/*.whl
[[ $(systemctl show sensorgate --property MainPID) == "$pid" ]]

step "One that fails only at its real work is taken back"
send 50
refuses --from /site/is-deaf/*.whl
runs "$new"
send 50
await_delivery

step "A rollback returns to the first release"
install_it --rollback
runs 0.1.0
send 50
await_delivery
[[ -z $(find /var/lib/sensorgate ! -user sensorgate) ]]

step "After a purge, a first install works"
install_it --purge
install_it
runs "$new"
sensorgate status

step "All is well"
