"""One line an event on standard error: with a time and colours on a terminal, with a priority in
the journal.
"""

import contextlib
import logging
import os
import sys
import time
from collections.abc import MutableMapping
from typing import Any

from sensorgate.contracts.errors import printable

# structlog would load rich for a renderer that is not used here, which costs the daemon 4 MB for
# life.
_hidden = sys.modules.setdefault("rich", None) is None  # type: ignore[arg-type]
import structlog  # noqa: E402

if _hidden:
    del sys.modules["rich"]

LEVELS = ("debug", "info", "warning", "error")
MAX_VALUE = 2000
_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}
_COLOURS = {"debug": "2", "info": "32", "warning": "33", "error": "31", "critical": "31"}


def configure(level: str = "info") -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.format_exc_info,
            _Renderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.getLevelNamesMapping()[level.upper()]
        ),
        logger_factory=lambda *_: _StandardError(),
    )


class _Renderer:
    def __init__(self) -> None:
        self.journal = _is_journal()
        self.colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")

    def __call__(self, _: Any, __: str, entry: MutableMapping[str, Any]) -> str:
        level = entry.pop("level")
        event = printable(str(entry.pop("event")))
        trace = entry.pop("exception", None)
        details = [
            f"{self._paint('2', key + '=')}{_value(value)}"
            for key, value in entry.items()
            if value is not None
        ]
        lines = [
            " ".join([event, *details]),
            *(f"  {printable(line)}" for line in (trace or "").splitlines()),
        ]
        if self.journal:
            return "\n".join(f"<{_PRIORITIES[level]}>{line}" for line in lines)
        stamp = self._paint("2", time.strftime("%Y-%m-%d %H:%M:%S"))
        return f"{stamp} {self._paint(_COLOURS[level], level.ljust(7))} " + "\n".join(lines)

    def _paint(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour else text


class _StandardError:
    def _write(self, line: str) -> None:
        # A full disk or a closed pipe under the log must not stop the gateway.
        with contextlib.suppress(OSError, ValueError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    debug = info = warning = error = critical = exception = _write


def _value(value: Any) -> str:
    text = printable(
        (", ".join(map(str, value)) if isinstance(value, list) else str(value))[:MAX_VALUE]
    )
    return '"' + text.replace('"', '\\"') + '"' if not text or set(text) & set(' "=') else text


def _is_journal() -> bool:
    try:
        stream = os.fstat(sys.stderr.fileno())
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
