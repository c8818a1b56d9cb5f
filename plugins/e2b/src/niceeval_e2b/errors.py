"""The SDK's failures, as one message with a remedy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from niceeval.sandbox import SandboxError, SetupError

_GONE = "the sandbox no longer exists. It was removed, or it reached the end of its lifetime."


@contextmanager
def explained(what: str, remedies: Mapping[int, str] | None = None) -> Iterator[None]:
    """An HTTP status that has a remedy would meet every other attempt too, so it stops the arm."""
    import e2b

    try:
        yield
    except e2b.AuthenticationException as error:
        raise SetupError(
            f"E2B refused the credentials ({error}). Set E2B_API_KEY to a key from your E2B dashboard."
        ) from None
    except (e2b.SandboxNotRunningException, e2b.SandboxNotFoundException):
        raise SandboxError(f"E2B could not {what}: {_GONE}") from None
    # The SDK also raises plain `Exception`, and those of two HTTP libraries.
    except Exception as error:
        problem = f"E2B could not {what} ({str(error) or type(error).__name__})."
        if remedy := (remedies or {}).get(getattr(error, "status_code", 0)):
            raise SetupError(f"{problem} {remedy}") from None
        raise SandboxError(problem) from None
