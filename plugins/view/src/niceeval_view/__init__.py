"""`niceeval view`: saved runs in a browser."""

from typing import TYPE_CHECKING

from niceeval.plugin import Factories, hookimpl

if TYPE_CHECKING:
    import click


def _view() -> "click.Command":
    from niceeval_view.command import command

    return command


@hookimpl
def niceeval_commands() -> Factories:
    return {"view": _view}
