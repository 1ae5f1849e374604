#!/bin/bash
# Installs, upgrades or removes the sensorgate service on Raspberry Pi OS and other Debian systems.
#
# An upgrade never changes the version that runs. The new one is built beside it, and must accept
# the configuration and run on a scratch store. Only then are the two swapped, and the new one is
# watched at its real work. If it fails, or this script is interrupted, they are swapped back.
set -euo pipefail
umask 022

usage() {
    cat <<'END'
Usage: sudo systemd/install.sh [OPTION]...

Installs sensorgate as a service. Run again, it upgrades, and keeps configuration, state and
plugins. If the new version does not work, the old one is put back.

  --from SOURCE    a wheel, a folder or a git+ URL (default: this checkout or bundle)
  --with EXTRAS    also install these, such as postgres,notify
  --rollback       go back to the version before the last upgrade
  --mosquitto      give the local Mosquitto safe queue settings, even if it has its own
  --no-mosquitto   leave Mosquitto alone, now and in later upgrades
  --uninstall      remove the service and the program, and keep configuration and state
  --purge          uninstall, and delete configuration and state too, with any undelivered data
  --root FOLDER    rehearse under FOLDER: nothing outside it changes, and no service is started
END
}

say() { printf '%s\n' "$*"; }
fail() {
    printf 'Error: %s\n' "$*" >&2
    exit 1
}

here=$(dirname "$(readlink -f "$0")")
python=${PYTHON:-python3}
action=install
source=
extras=
mosquitto=unless-it-has-its-own
root=

while (($#)); do
    case $1 in
        --from)
            [[ -n ${2:-} ]] || fail "--from needs a wheel, a folder or a URL"
            source=$2
            shift
            ;;
        --with)
            [[ ${2:-} =~ ^[a-z,]+$ ]] || fail "--with needs names of extras, like postgres,notify"
            extras=$2
            shift
            ;;
        --root)
            [[ -d ${2:-} ]] || fail "--root needs a folder that exists"
            root=$(readlink -f "$2")
            shift
            ;;
        --mosquitto) mosquitto=yes ;;
        --no-mosquitto) mosquitto=no ;;
        --rollback | --uninstall | --purge) action=${1#--} ;;
        -h | --help)
            usage
            exit
            ;;
        *) fail "unknown option '$1'; see --help" ;;
    esac
    shift
done

root=${root%/}
venv=$root/opt/sensorgate
staged=$venv.new
previous=$venv.previous
older=$venv.older       # what was $previous, until the trial is over
unproven=$venv.unproven # exists while the version in $venv is on trial
settings=$root/etc/sensorgate
config=$settings/config.yaml
state=$root/var/lib/sensorgate
unit=$root/etc/systemd/system/sensorgate.service
account=$root/etc/sysusers.d/sensorgate.conf
launcher=$root/usr/local/bin/sensorgate
snippet=$root/etc/mosquitto/conf.d/sensorgate.conf

source "$here/installer/environment.sh"
source "$here/installer/mosquitto.sh"
source "$here/installer/versions.sh"

# False in a rehearsal, and in a chroot where an image is being built. The tests set SYSTEMCTL.
live() { [[ -n ${SYSTEMCTL:-} || (-z $root && -d /run/systemd/system) ]]; }
control() { if live; then "${SYSTEMCTL:-systemctl}" "$@"; fi; }
accepts_config() { "$1/bin/python" -P -m sensorgate check -c "$config" >/dev/null; }

install_settings() {
    mkdir -p "$(dirname "$account")"
    say 'u sensorgate - "sensorgate gateway" /var/lib/sensorgate' >"$account"
    systemd-sysusers ${root:+--root="$root"} sensorgate.conf
    local group
    group=$(awk -F: '$1 == "sensorgate" { print $3 }' "$root/etc/group")
    ((EUID == 0)) || group=$(id -g)
    # Setgid, so that a password put here later is readable by the service and by nobody else.
    [[ -d $settings ]] || install -d -m 2750 -g "$group" "$settings"
    if [[ -e $config ]]; then
        say "Keeping $config"
    else
        install -m 640 -g "$group" "$here/config.yaml" "$config"
        say "Wrote a starting configuration to $config"
    fi
}

install_all() {
    require_64_bits
    require_python
    work=$(mktemp -d)
    trap clean_up EXIT
    trap 'exit 1' HUP INT TERM PIPE
    find_wheel
    mend_interrupted_swap
    stage_environment
    rehearse
    install_settings
    # Before the gateway stops, so that the broker keeps what comes meanwhile.
    settle_mosquitto
    switch_to_staged
    conclude
}

conclude() {
    if live && ! grep -qsw memory /sys/fs/cgroup/cgroup.controllers; then
        say "Note: this kernel ignores memory limits."
        say "Add cgroup_enable=memory to /boot/firmware/cmdline.txt, and reboot."
    fi
    cat <<END

sensorgate is installed, and starts at boot.
  Configuration  $config
  To write one   sensorgate init && sudo cp sensorgate.yaml $config
  Apply it       sudo systemctl reload-or-restart sensorgate
  Status         sudo sensorgate status
  Log            journalctl -u sensorgate -f
END
    if [[ -d $previous ]]; then say "  To go back     sudo $0 --rollback"; fi
}

uninstall() {
    if [[ -e $unit ]]; then
        control stop sensorgate
        systemctl ${root:+--root="$root"} --quiet disable sensorgate
    fi
    if [[ -d $venv ]]; then list_plugins "$venv" | sed 's/^/Removing the plugin /' || true; fi
    rm -rf "$unit" "$launcher" "$venv" "$staged" "$previous" "$older" "$unproven"
    if [[ $action == purge ]]; then
        rm -rf "$settings" "$state" "$account" "$snippet" "$unit.d"
        if [[ -z $root ]] && id sensorgate &>/dev/null; then userdel sensorgate; fi
        say "Removed sensorgate, with its configuration and state."
    else
        say "Removed sensorgate. $settings and $state are kept; --purge deletes them."
    fi
    control daemon-reload
}

[[ -n $root ]] || ((EUID == 0)) || fail "run this with sudo"
command -v systemctl >/dev/null || fail "this installer needs systemd"

case $action in
    install) install_all ;;
    rollback) roll_back ;;
    *) uninstall ;;
esac
