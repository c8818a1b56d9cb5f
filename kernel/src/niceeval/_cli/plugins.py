"""`niceeval plugins`."""

import click

from niceeval._hooks.registry import KINDS
from niceeval._reading.terminal import render
from niceeval._reading.text import format_table
from niceeval._running.project import Project
from niceeval._support.root import find_root


@click.command("plugins")
def command() -> int:
    """List what each plugin provides, and any that are broken or disabled."""
    registry = Project(find_root()).registry
    rows = [["Kind", "Plugin", "Names"]]
    for kind in KINDS:
        names: dict[str, list[str]] = {}
        for name, claims in registry.provided(kind).items():
            for claim in claims:
                names.setdefault(claim.plugin, []).append(name if len(claims) == 1 else f"{name} (duplicate)")
        rows += [[kind, plugin, ", ".join(sorted(provided))] for plugin, provided in names.items()]
    notes = [f"○ {plugin} is disabled" for plugin in sorted(registry.disabled)]
    notes += [f"! {plugin} failed to load: {why}" for plugin, why in registry.broken.items()]
    print(render([*format_table(rows), *notes]))
    return int(bool(registry.broken))
