"""The built-in sandbox backend."""

from typing import Any

from niceeval._hooks.specs import Factories, hookimpl


def local_sandbox(**options: Any) -> object:
    from niceeval._builtin.sandboxes.local import LocalSandbox

    return LocalSandbox(**options)


@hookimpl
def niceeval_sandboxes() -> Factories:
    return {"local": local_sandbox}
