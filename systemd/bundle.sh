#!/bin/bash
# Builds dist/sensorgate-VERSION-ARCH.tar.gz, which installs at a site with no internet.
# It holds the installer, and wheels of exactly the versions in constraints.txt, extras included.
#
# Usage: systemd/bundle.sh [aarch64|x86_64]
# PYTHONS lists the site's versions of Python, and DIST is where the file goes.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
checkout=$(dirname "$here")
arch=${1:-aarch64}
pythons=${PYTHONS:-3.11 3.13} # those of Raspberry Pi OS 12 and 13
dist=${DIST:-$checkout/dist}
EXTRAS=homeassistant,notify,postgres,sparkplug,xlsx
NEWEST_GLIBC=36 # the minor version in Raspberry Pi OS 12

case $arch in
    aarch64 | arm64) arch=aarch64 ;;
    x86_64 | x86-64 | amd64) arch=x86_64 ;;
    *)
        echo "Error: '$arch' is not supported; choose aarch64 or x86_64" >&2
        exit 1
        ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/builder"
pip() { "$work/builder/bin/pip" --quiet --disable-pip-version-check "$@"; }

pip wheel --no-deps --wheel-dir "$work" "$checkout"
wheel=$(echo "$work"/sensorgate-*.whl)
name=sensorgate-$(basename "$wheel" | cut -d- -f2)-$arch
bundle=$work/$name
mkdir -p "$bundle/wheels" "$dist"

platforms=(--platform "manylinux2014_$arch")
for minor in $(seq 17 $NEWEST_GLIBC); do
    platforms+=(--platform "manylinux_2_${minor}_$arch")
done
for version in $pythons; do
    pip download --only-binary :all: --python-version "$version" "${platforms[@]}" \
        --constraint "$here/constraints.txt" --dest "$bundle/wheels" "$wheel[$EXTRAS]" pip
    echo "$arch $version" >>"$bundle/made-for"
done

cd "$here"
cp -r install.sh installer config.yaml constraints.txt mosquitto.conf sensorgate.service "$bundle"
cp "$checkout/LICENSE" "$bundle"
cd "$bundle"
sums=$(find . -type f -exec sha256sum {} +)
echo "$sums" >SHA256SUMS
tar --create --gzip --owner=0 --group=0 --directory "$work" --file "$work/bundle.tar.gz" "$name"
cd "$checkout"
mv "$work/bundle.tar.gz" "$dist/$name.tar.gz"
echo "Made $dist/$name.tar.gz. At the site: tar xf $name.tar.gz && sudo $name/install.sh"
