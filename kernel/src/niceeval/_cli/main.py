"""Finds the command, and turns every expected error into one message and an exit status."""

import atexit
import gc
import io
import os
import sys
import threading
from importlib import import_module
from typing import NoReturn

import click

from niceeval import __version__
from niceeval._model.errors import NiceEvalError, RecordError

_THREAD_SECONDS = 1
_BUILT_IN = ("init", "list", "exp", "show", "query", "compare", "export", "merge", "plugins", "clean")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from niceeval._hooks.registry import active_registry

        return [*_BUILT_IN, *active_registry().provided("commands")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in _BUILT_IN:
            command: click.Command = import_module(f"niceeval._cli.{cmd_name}").command
        else:
            from niceeval._cli.opening import registry_with

            command = registry_with("commands", cmd_name).factory("commands", cmd_name, others=_BUILT_IN)()
        # `exp` turns the collector back on itself, once it has loaded the project.
        if cmd_name != "exp":
            gc.freeze()
            gc.enable()
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, message="niceeval %(version)s")
def niceeval() -> None:
    """Evaluate AI agents with plain async functions, and gate CI on the result."""


def run() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = niceeval.main(prog_name="niceeval", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except NiceEvalError as error:
        _print_error(error)
        status = 1 if isinstance(error, RecordError) else 2
    _exit(status)


def _print_error(error: NiceEvalError) -> None:
    from niceeval._model.redaction import Redactor, environment_secrets
    from niceeval._reading.text import printable

    message = Redactor(environment_secrets(os.environ)).text(str(error))
    print("error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _exit(status: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = status or 1
    if threading.active_count() > 1:
        _leave_stuck_threads(status)
    # Spares the collector a last pass over everything.
    gc.freeze()
    sys.exit(status)


def _leave_stuck_threads(status: int) -> None:
    """Python would wait for ever for the thread of an agent that timed out and never returns."""

    def leave() -> None:
        atexit._run_exitfuncs()
        os._exit(status)

    watchdog = threading.Timer(_THREAD_SECONDS, leave)
    watchdog.daemon = True
    watchdog.start()
    # Exit handlers run once the threads have ended, the last one registered first.
    atexit.register(watchdog.cancel)
