"""E2B sandboxes for niceeval."""

from typing import TYPE_CHECKING, Any

from niceeval.plugin import hookimpl

__all__ = ["e2b_sandbox"]

if TYPE_CHECKING:
    from niceeval_e2b.backend import E2BSandbox as e2b_sandbox
else:

    def e2b_sandbox(*args: Any, **options: Any) -> object:
        """A fresh E2B sandbox for each attempt. `backend.E2BSandbox` lists the options."""
        from niceeval_e2b.backend import E2BSandbox

        return E2BSandbox(*args, **options)


@hookimpl
def niceeval_sandboxes() -> dict[str, Any]:
    return {"e2b": e2b_sandbox}
