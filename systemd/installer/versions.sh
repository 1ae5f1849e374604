# Part of install.sh: puts a version in place, watches it, and goes back to the one before.

on_trial=false
was_valid=false

trial() { "$python" "$here/installer/trial.py" "$@"; }

# A power cut can fall between two renames.
mend_interrupted_swap() {
    if [[ ! -d $venv && -d $previous ]]; then
        bring_back_previous
        rm -f "$unproven"
    fi
}

bring_back_previous() {
    mv "$previous" "$venv"
    if [[ -d $older ]]; then mv "$older" "$previous"; fi
}

rehearse() {
    local unchanged="Nothing has changed"
    if [[ -d $venv ]] && accepts_config "$venv" 2>/dev/null; then was_valid=true; fi
    if $was_valid; then
        accepts_config "$staged" || fail "the new version refuses $config. $unchanged"
    fi
    trial rehearse "$staged/bin/python" "$work" || fail "the new version does not run. $unchanged"
}

switch_to_staged() {
    local folder
    folder=$(state_folder "$staged")
    "$venv/bin/python" -P -m sensorgate status --json --state-dir "$folder" \
        >"$work/before.json" 2>/dev/null || true
    # pip wrote the staging folder's name into the scripts.
    grep -rlIZF "$staged" "$staged/bin" "$staged/pyvenv.cfg" |
        xargs -0r sed -i "s|$staged|$venv|g"
    if [[ -d $venv ]]; then retire_current; fi
    mv "$staged" "$venv"
    activate

    # A gateway may be running under a configuration that `check` refuses, as for a broken plugin.
    if ! $was_valid && [[ ! -s $work/before.json ]] && ! accepts_config "$venv"; then
        say "Warning: put $config right, then run: sudo systemctl restart sensorgate"
    elif live; then
        say "Starting it, and watching it work"
        control restart sensorgate &&
            trial watch "$venv/bin/python" "$folder" "$work/before.json" ||
            fail "the new version does not work here; see: journalctl -u sensorgate -e"
    fi
    on_trial=false
    rm -rf "$unproven" "$older"
}

retire_current() {
    if [[ -e $unit ]]; then install -m 644 "$unit" "$venv"; fi
    # A version whose trial was cut short is no better to go back to than the one before it.
    local keep_current=true
    if [[ -e $unproven && -d $previous ]]; then keep_current=false; fi
    if $keep_current && [[ -d $previous ]]; then
        rm -rf "$older"
        mv "$previous" "$older"
    fi
    if live; then sync -f "$staged"; fi
    touch "$unproven"
    on_trial=true
    if [[ -e $unit ]]; then control stop sensorgate; fi
    if $keep_current; then mv "$venv" "$previous"; else rm -rf "$venv"; fi
}

# Makes the version in $venv the one that the command and the service use.
activate() {
    mkdir -p "$(dirname "$launcher")"
    ln -sfn "$venv/bin/sensorgate" "$launcher"
    if [[ -e $venv/sensorgate.service ]]; then
        install -D -m 644 "$venv/sensorgate.service" "$unit"
    fi
    systemctl ${root:+--root="$root"} --quiet enable sensorgate
    control daemon-reload
}

# Runs on every exit from an installation, also when the terminal has gone.
clean_up() {
    set +e
    trap '' HUP INT TERM PIPE
    if $on_trial; then
        if [[ -d $previous ]]; then
            swap_back
        elif [[ -d $older ]]; then
            mv "$older" "$previous"
        fi
        rm -f "$unproven"
        control restart sensorgate
        say "The upgrade was undone: the earlier version is back in place." >&2
    fi
    rm -rf "$work" "$staged"
}

roll_back() {
    mend_interrupted_swap
    [[ -d $previous ]] || fail "there is no earlier version to go back to"
    accepts_config "$previous" ||
        fail "the earlier version refuses $config; put that right first. Nothing has changed"
    trap '' HUP INT TERM PIPE
    swap_back
    rm -rf "$staged" "$unproven"
    control restart sensorgate || fail "it did not start; see: journalctl -u sensorgate -e"
    say "Went back to $("$launcher" --version)."
}

# Leaves the newer version in $staged.
swap_back() {
    control stop sensorgate
    if [[ -d $venv ]]; then
        hand_back_store
        rm -rf "$staged"
        mv "$venv" "$staged"
    fi
    bring_back_previous
    activate
}

# Only the newer version knows both formats.
hand_back_store() {
    local ask='from sensorgate.daemon.store.formats import CURRENT; print(CURRENT)'
    local folder format
    folder=$(state_folder "$previous")
    format=$("$previous/bin/python" -P -c "$ask" 2>/dev/null) || format=1
    "$venv/bin/python" -P -m sensorgate.daemon.downgrade "$folder" "$format" ||
        say "Warning: the store could not be converted. It will be kept as $folder/store.newer.db."
}

# Prints the configuration's state_dir, as the version in $1 reads it.
state_folder() {
    local folder
    folder=$("$1/bin/python" -P - "$config" 2>/dev/null <<'END'
import pathlib, sys

try:
    from sensorgate.loading.configuration import load_config
except ImportError:  # version 0.1
    from sensorgate.config.loading import load_config
print(load_config(pathlib.Path(sys.argv[1]), lenient=True).state_dir)
END
    ) || folder=$state
    if [[ $folder == "$root"/* ]]; then say "$folder"; else say "$root$folder"; fi
}
