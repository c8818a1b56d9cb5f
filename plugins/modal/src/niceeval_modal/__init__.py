"""Modal sandboxes for niceeval."""

from typing import TYPE_CHECKING, Any

from niceeval.plugin import hookimpl

__all__ = ["modal_sandbox"]

if TYPE_CHECKING:
    from niceeval_modal.backend import ModalSandbox as modal_sandbox
else:

    def modal_sandbox(*args: Any, **options: Any) -> object:
        """A fresh Modal sandbox for each attempt. `backend.ModalSandbox` lists the options."""
        from niceeval_modal.backend import ModalSandbox

        return ModalSandbox(*args, **options)


@hookimpl
def niceeval_sandboxes() -> dict[str, Any]:
    return {"modal": modal_sandbox}
