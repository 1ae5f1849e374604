"""What the gateway's child processes share."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def command(module: str, *arguments: object) -> list[str]:
    # -P keeps the working directory off the import path.
    return [sys.executable, "-P", "-m", module, str(os.getpid()), *map(str, arguments)]


def settle() -> list[str]:
    """Tie this process to its parent, and return the arguments that were given to `command`."""
    _, parent, *arguments = sys.argv
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != int(parent):
        sys.exit(1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # When memory runs out, the kernel should take this process and leave intake running.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    return arguments


def how_it_ended(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    if code == -signal.SIGKILL:
        return "was killed"
    return f"crashed ({(signal.strsignal(-code) or '').lower()})"
