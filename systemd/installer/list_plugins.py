"""Prints what pip needs to install again each third-party plugin in the given folders."""

import json
import sys
from importlib.metadata import Distribution, distributions


def requirement(package: Distribution) -> str:
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    url = origin.get("url")
    if git := origin.get("vcs_info"):
        url = f"{git['vcs']}+{url}@{git['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return f"{package.name} @ {url}" if url else f"{package.name}=={package.version}"


for package in distributions(path=sys.argv[1:]):
    groups = {group.partition(".")[0] for group in package.entry_points.groups}
    if package.name != "sensorgate" and "sensorgate" in groups:
        print(requirement(package))
