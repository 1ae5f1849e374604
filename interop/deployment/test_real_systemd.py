"""The installer on Debian 12 with its own systemd and Mosquitto, in an emulated machine.

The first release is installed into an image, as when a Pi's card is prepared. The machine has no
network, and runs `site.sh` at boot. It needs root, on an x86-64 Debian host.
"""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from machine import FIRST_RELEASE, SYSTEMD, edited

PACKAGES = "systemd,systemd-sysv,dbus,python3,python3-venv,mosquitto,mosquitto-clients,procps"
FAULTS = {
    "crashes": ("sensorgate/daemon/service.py", "del Service.run\n"),
    "is-deaf": ("sensorgate/daemon/source/subscriber.py", "del Source.read\n"),
}
UNIT = """[Unit]
After=multi-user.target
[Service]
ExecStart=/bin/bash /site/site.sh
ExecStopPost=/bin/systemctl poweroff --force
StandardOutput=file:/dev/ttyS0
"""

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or platform.machine() != "x86_64", reason="it needs root on x86-64"
)


def shell(script, folder, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run(["bash", "-euc", script], cwd=folder, env=environment, check=True)


def make_debian(folder):
    """Makes `debian/` and `vmlinuz`. The cloud kernel finds an NVMe disk with no initrd."""
    script = f"""
        debootstrap --variant=minbase --include={PACKAGES} bookworm debian
        echo 127.0.0.1 localhost >debian/etc/hosts
        apt-get download $(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {{print $2}}')
        dpkg-deb --extract linux-image-*.deb kernel
        mv kernel/boot/vmlinuz-* vmlinuz
    """
    shell(script, folder)


def install_the_release(folder):
    script = f"""
        mkdir debian/release
        git -C "$CHECKOUT" archive {FIRST_RELEASE} | tar x -C debian/release
        python3 -m pip wheel --quiet --wheel-dir debian/release/wheels debian/release \
            --constraint "$CHECKOUT/systemd/constraints.txt"
        env -i PATH=/usr/sbin:/usr/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/release/wheels \
            chroot debian bash -c '/release/systemd/install.sh --from /release/wheels/sensorgate-*'
    """
    shell(script, folder, CHECKOUT=SYSTEMD.parent)


def bring_the_upgrades(folder):
    site = folder / "debian/site"
    site.mkdir()
    script = '"$BUNDLE" x86_64 && tar xf *.tar.gz && rm *.tar.gz && mv sensorgate-* bundle'
    shell(script, site, BUNDLE=SYSTEMD / "bundle.sh", DIST=site, PYTHONS="3.11")
    (wheel,) = site.glob("bundle/wheels/sensorgate-*.whl")
    for name, (module, addition) in FAULTS.items():
        (site / name).mkdir()
        edited(wheel, site / name, module, addition)
    shutil.copy(Path(__file__).with_name("site.sh"), site)
    (folder / "debian/etc/systemd/system/site.service").write_text(UNIT)


def boot(folder):
    """Returns what the console showed.

    With `icount` the machine's time follows its instructions, so a busy host trips no time-out.
    """
    script = """
        mke2fs -q -F -t ext4 -d debian disk 3G
        qemu-system-x86_64 -accel tcg -icount shift=0,sleep=off -cpu Nehalem -m 1G -no-reboot \
            -display none -nic none -serial file:console -kernel vmlinuz \
            -drive file=disk,format=raw,if=none,id=disk,cache=unsafe \
            -device nvme,drive=disk,serial=1 -append "root=/dev/nvme0n1 rw console=ttyS0 quiet \
            panic=-1 systemd.wants=site.service systemd.mask=serial-getty@ttyS0.service"
    """
    shell(script, folder)
    return (folder / "console").read_text(errors="replace")


def test_upgrades_good_and_bad_and_a_rollback_lose_nothing(tmp_path):
    if not (shutil.which("debootstrap") and shutil.which("qemu-system-x86_64")):
        shell("apt-get install -y --no-install-recommends debootstrap qemu-system-x86", tmp_path)
    make_debian(tmp_path)
    install_the_release(tmp_path)
    bring_the_upgrades(tmp_path)
    console = boot(tmp_path)
    assert "All is well" in console, console
