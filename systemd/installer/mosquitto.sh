# Part of install.sh: gives a local Mosquitto queues that outlast a stop of the gateway.

QUEUE_SETTINGS='max_queued_messages|max_queued_bytes|upgrade_outgoing_qos|queue_qos0_messages'

# Prints the lines of the owner's own files that set one of these names.
own_mosquitto_settings() {
    local folder=$root/etc/mosquitto
    grep -hsE --exclude=sensorgate.conf "^\s*($1)\s" \
        "$folder/mosquitto.conf" "$folder"/conf.d/*.conf || true
}

settle_mosquitto() {
    local declined=$settings/no-mosquitto
    local advice="The safe settings are in $here/mosquitto.conf."
    if [[ $mosquitto == no ]]; then touch "$declined"; fi
    if [[ $mosquitto == yes ]]; then rm -f "$declined"; fi

    if [[ -e $declined || -e $snippet ]]; then
        return
    elif [[ ! -d $(dirname "$snippet") ]]; then
        say "There is no Mosquitto here. A stock one elsewhere keeps only 1000 messages. $advice"
    elif [[ $mosquitto != yes && -n $(own_mosquitto_settings "$QUEUE_SETTINGS") ]]; then
        say "Mosquitto has queue settings of its own, so it is unchanged. $advice"
    else
        write_snippet
    fi
}

write_snippet() {
    local name
    install -m 644 "$here/mosquitto.conf" "$snippet"
    # An owner may have turned saving off to spare an SD card.
    for name in persistence autosave_interval; do
        if [[ -n $(own_mosquitto_settings "$name" | grep -vx 'persistence true') ]]; then
            sed -i "/^$name /d" "$snippet"
        fi
    done
    # Mosquitto 2.0.11 takes a reload without a word, and keeps its old limits.
    if live; then say "Restarting Mosquitto"; fi
    if ! control try-restart mosquitto; then
        rm "$snippet"
        control restart mosquitto || true
        say "Warning: Mosquitto did not start with $here/mosquitto.conf, so it keeps only 1000"
        say "messages, as before. See: journalctl -u mosquitto -e"
        return
    fi
    say "Wrote $snippet, so that Mosquitto keeps up to 200,000 messages, and not 1000,"
    say "while sensorgate is stopped. To undo that, delete it and use --no-mosquitto from now on."
    if [[ -e $root/etc/mosquitto/mosquitto.conf && -z $(own_mosquitto_settings include_dir) ]]; then
        say "Warning: it has no effect until mosquitto.conf has: include_dir /etc/mosquitto/conf.d"
    fi
}
