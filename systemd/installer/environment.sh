# Part of install.sh: builds the new version's virtual environment, in $staged.

wheels=$here/wheels # only in a bundle
# A package that shows that each extra is installed.
declare -A EXTRA_OF=(
    [psycopg]=postgres
    [apprise]=notify
    [websockets]=homeassistant
    [protobuf]=sparkplug
    [python_calamine]=xlsx
)

pip() {
    local offline=()
    if [[ -d $wheels ]]; then offline=(PIP_NO_INDEX=1 "PIP_FIND_LINKS=$wheels"); fi
    env "${offline[@]}" "$staged/bin/python" -P -m pip \
        --quiet --disable-pip-version-check --no-input "$@"
}

require_64_bits() {
    # A Pi often runs a 32-bit system on a 64-bit kernel, so the kernel's word is not enough.
    if [[ $(getconf LONG_BIT) != 64 || $(uname -m) =~ ^(arm|i.86) ]]; then
        fail "this is a 32-bit system, and sensorgate needs a 64-bit one. Install Raspberry Pi" \
            "OS (64-bit), which runs on the Pi 3, 4, 5 and Zero 2 W, but not on older models"
    fi
}

require_python() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        fail "Python 3.11 or later is needed, as in Raspberry Pi OS 12 (Bookworm) and later"
    if [[ -z $root && $(readlink -f "$(command -v "$python")") =~ ^/(home|root)/ ]]; then
        fail "the service cannot read a Python in a home folder; set PYTHON=/usr/bin/python3"
    fi
    if [[ -d $wheels ]]; then
        check_bundle
    elif ! "$python" -c 'import ensurepip' 2>/dev/null; then
        [[ -z $root ]] || fail "Python's venv module is missing; install python3-venv"
        apt-get update -qq
        apt-get install -y -qq python3-venv
    fi
}

check_bundle() {
    local version
    version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    grep -qsx "$(uname -m) $version" "$here/made-for" ||
        fail "this bundle is for $(paste -sd, "$here/made-for"), and this machine is" \
            "$(uname -m) with Python $version"
    (cd "$here" && sha256sum --quiet --check SHA256SUMS) || fail "the bundle is damaged"
}

# Sets $wheel.
find_wheel() {
    if [[ -z $source && -d $wheels ]]; then source=$(echo "$wheels"/sensorgate-*.whl); fi
    source=${source:-$(dirname "$here")}
    # pip would take a bare folder name for a package to download.
    if [[ $source != *://* ]]; then
        source=$(readlink -e -- "$source") || fail "--from names nothing that exists"
    fi
    if [[ -f $source && $source == *.whl ]]; then
        cp -- "$source" "$work"
    else
        say "Building sensorgate from $source"
        "$python" -m venv "$work/builder"
        "$work/builder/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
            --wheel-dir "$work" "$source" || fail "could not build $source"
    fi
    wheel=$(echo "$work"/sensorgate-*.whl)
    [[ -f $wheel ]] || fail "$source is not sensorgate"
}

stage_environment() {
    local fresh=false
    say "Installing into $staged"
    mkdir -p "$(dirname "$staged")"
    rm -rf "$staged"
    # pip replaces files and never rewrites them, so the copy can share the old version's.
    if [[ -d $venv ]]; then cp -al "$venv" "$staged"; fi
    # After an upgrade of the system's Python, the old environment no longer finds its packages.
    if ! pip --version &>/dev/null; then
        make_environment
        fresh=true
    fi
    install_wheel
    # pip takes an equal version number to mean equal code.
    $fresh || pip install --force-reinstall --no-deps "$wheel"
    if $fresh && [[ -d $venv ]]; then restore_plugins; fi
    install -m 644 "$here/sensorgate.service" "$staged"
}

make_environment() {
    rm -rf "$staged"
    if [[ -d $wheels ]]; then
        # Debian's Python cannot add pip itself without a package that the site may lack.
        "$python" -m venv --without-pip "$staged"
        PYTHONPATH=$(echo "$wheels"/pip-*.whl) pip install --ignore-installed pip
    else
        "$python" -m venv "$staged"
    fi
}

install_wheel() {
    local package
    for package in "${!EXTRA_OF[@]}"; do
        if compgen -G "$venv/lib/python*/site-packages/$package-*.dist-info" >/dev/null; then
            extras+=${extras:+,}${EXTRA_OF[$package]}
        fi
    done
    # Compiling numpy or scipy on a Pi would take hours, so only wheels will do.
    local command=(install --only-binary :all: "$wheel${extras:+[$extras]}")
    pip "${command[@]}" --constraint "$here/constraints.txt" && return
    [[ ! -d $wheels ]] || fail "could not install the bundle"
    say "The tested versions of the dependencies do not fit here; trying the newest that do."
    pip "${command[@]}" || fail "could not install the dependencies"
}

list_plugins() { "$python" "$here/installer/list_plugins.py" "$1"/lib/python*/site-packages; }

restore_plugins() {
    local plugin
    list_plugins "$venv" | while read -r plugin; do
        pip install "$plugin" || say "Warning: could not install the plugin '$plugin' again."
    done
}
