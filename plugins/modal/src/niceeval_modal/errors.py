"""The SDK's failures, as one message with a remedy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import anyio

from niceeval.sandbox import SandboxError, SetupError

_LOG_IN = "Run `modal token new`, or set MODAL_TOKEN_ID and MODAL_TOKEN_SECRET."


@contextmanager
def explained(
    what: str, remedies: Mapping[Any, str] | None = None, *, seconds: float | None = 120
) -> Iterator[None]:
    """An error that has a remedy would meet every other attempt too, so it stops the arm.

    The SDK waits for ever on a server that is silent or keeps throttling it, hence `seconds`.
    """
    from modal.exception import AuthError

    try:
        with anyio.move_on_after(seconds):
            yield
            return
        raise TimeoutError(f"no answer in {seconds} s")
    # The SDK also lets through the exceptions of its gRPC library.
    except Exception as error:
        cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
        problem = f"Modal could not {what} ({str(cause) or type(cause).__name__})."
        for kind, remedy in [(AuthError, _LOG_IN), *(remedies or {}).items()]:
            if isinstance(cause, kind):
                raise SetupError(f"{problem} {remedy}") from None
        raise SandboxError(problem) from None
