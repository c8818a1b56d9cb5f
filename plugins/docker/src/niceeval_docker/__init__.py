"""Docker sandboxes for niceeval."""

from typing import TYPE_CHECKING, Any

from niceeval.plugin import hookimpl

__all__ = ["docker_sandbox"]

if TYPE_CHECKING:
    from niceeval_docker.backend import DockerSandbox as docker_sandbox
else:

    def docker_sandbox(*args: Any, **options: Any) -> object:
        """A fresh container for each attempt. `backend.DockerSandbox` lists the options."""
        from niceeval_docker.backend import DockerSandbox

        return DockerSandbox(*args, **options)


@hookimpl
def niceeval_sandboxes() -> dict[str, Any]:
    return {"docker": docker_sandbox}
