"""Conformance checks for plugins. `sensorgate plugins check` runs the same ones.

```python
from sensorgate.testing import check_plugin

def test_conforms():
    check_plugin(MyImputer, width=5)
```
"""

from typing import Any

from sensorgate.api import Plugin
from sensorgate.testing.checks import Outcome, run_checks

__all__ = ["Outcome", "check_plugin", "run_checks"]


def check_plugin(plugin: type[Plugin] | str, **options: Any) -> None:
    """Raise AssertionError, naming each check that fails. Takes a class or an installed name."""
    failures = [outcome for outcome in run_checks(plugin, options) if outcome.problem]
    if failures:
        report = "\n".join(f"{each.check}: {each.problem}" for each in failures)
        raise AssertionError(report) from failures[0].error
