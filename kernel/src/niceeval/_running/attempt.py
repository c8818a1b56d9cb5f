"""Runs one attempt from its first line to its clean-up, whatever happens in between."""

import asyncio
import inspect
from collections.abc import Awaitable

from niceeval._authoring.context import EvalContext
from niceeval._authoring.sending import prepare_agent
from niceeval._authoring.state import AttemptState, current_attempt
from niceeval._model.errors import AuthorError, SetupError, Stop
from niceeval._model.saveable import detached
from niceeval._model.verdict import decide, is_decisive
from niceeval._running.asserts import record_failure
from niceeval._running.discovery import NO_CASE, Eval
from niceeval._support.calling import call_hook
from niceeval._support.sources import leaves

_CLEAN_UP_SECONDS = 120


async def run_attempt(attempt: AttemptState, found: Eval) -> None:
    token = current_attempt.set(attempt)
    attempt.clock.start(attempt.stage.services.timers)
    try:
        try:
            await _run_eval(attempt, found)
            unstarted = attempt.never_awaited()
            if (unstarted or attempt.sending or attempt.tasks) and not attempt.clock.cancels:
                await _let_sends_finish(attempt)
        finally:
            late = attempt.clock.stop()
        if attempt.interrupted:
            attempt.note("interrupted", "the run was interrupted")
        elif late:
            _note_timeout(attempt)
        if attempt.tasks:
            _check_tasks(attempt)
        if unstarted:
            _blame_never_awaited(attempt)
        if attempt.asserted or not attempt.assertions:
            _check_assertions(attempt)
        attempt.stopped = True
        if attempt.sending or attempt.background or attempt.prepared or attempt.workspace:
            await _wind_down(attempt)
    finally:
        current_attempt.reset(token)


async def _run_eval(attempt: AttemptState, found: Eval) -> None:
    try:
        t = EvalContext(attempt)
        session = attempt.sessions[0]
        if attempt.workspace and session.agent.needs_sandbox:
            await attempt.workspace.start()
        if session.agent.setup or session.agent.teardown:
            try:
                await prepare_agent(attempt, session, here=True)
            except AssertionError as failure:
                return attempt.add_error(failure, "agent")
        fn = found.definition.fn
        await (fn(t) if found.case is NO_CASE else fn(t, detached(found.case)))
    except BaseException as raised:
        _note_exceptions(attempt, raised)
        attempt.stopped = True


def _note_exceptions(attempt: AttemptState, raised: BaseException) -> None:
    for error in leaves(raised):
        # Only a second Ctrl-C raises these from outside.
        if attempt.interrupted and isinstance(error, KeyboardInterrupt | GeneratorExit):
            raise error
        _note_exception(attempt, error)


def _note_exception(attempt: AttemptState, error: BaseException) -> None:
    if isinstance(error, Stop) or attempt.stopped:
        return
    if isinstance(error, asyncio.CancelledError):
        if not attempt.clock.cancels:
            attempt.add_error(error, "exception")
        elif not attempt.interrupted:
            _note_timeout(attempt, attempt.files.describe(error, "timeout")["source"])
    elif isinstance(error, AssertionError):
        record_failure(attempt, error)
    elif isinstance(error, SetupError):
        attempt.unusable = str(error)
        attempt.add_error(error, "setup")
    else:
        attempt.add_error(error, "author" if isinstance(error, AuthorError) else "exception")


def _note_timeout(attempt: AttemptState, source: str | None = None) -> None:
    if not any(error["kind"] == "timeout" for error in attempt.errors):
        message = f"timed out after {attempt.timeout:g} s. If it needs longer, raise timeout= or --timeout."
        attempt.note("timeout", message, source or attempt.source)


async def _let_sends_finish(attempt: AttemptState) -> None:
    """Sends in the eval's own tasks are paid for, so they finish even after a stop."""
    try:
        # A task that was made on the eval's last line has not had its turn yet.
        await asyncio.sleep(0)
        while attempt.sending:
            await asyncio.sleep(0.002)
    except asyncio.CancelledError:
        if not attempt.clock.cancels:
            raise


def _check_tasks(attempt: AttemptState) -> None:
    """What the eval's own tasks found, or had yet to find, must not be lost."""
    for task in attempt.tasks:
        if task.cancelling() or task.cancelled():
            continue
        if task.done():
            # asyncio's own mark for an exception that nobody has retrieved.
            unseen, error = task._log_traceback, task.exception()
            if error and (unseen or isinstance(error, AssertionError)):
                _note_exceptions(attempt, error)
        elif not attempt.stopped and not attempt.errors:
            frame = task.get_stack(limit=1)[0]
            message = (
                f"the eval ended while its task {frame.f_code.co_name}() was running. Await or cancel it."
            )
            attempt.note("author", message, f"{attempt.files[frame.f_code.co_filename]}:{frame.f_lineno}")


def _blame_never_awaited(attempt: AttemptState) -> None:
    cut_short = any(error["kind"] in ("timeout", "interrupted", "agent", "setup") for error in attempt.errors)
    for awaitable, name, source in attempt.never_awaited():
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        if not cut_short:
            message = f"{name} was never awaited. Put `await` before it."
            attempt.errors.insert(0, {"kind": "author", "message": message, "source": source})


def _check_assertions(attempt: AttemptState) -> None:
    if attempt.asserted and attempt.recording and attempt.recording.redacted:
        message = "a plain `assert` may depend on text redacted from the recording. Run without --replay."
        attempt.note("author", message, attempt.source)
    if (
        not (attempt.assertions or attempt.asserted or attempt.errors or attempt.scored)
        and attempt.skipped is None
    ):
        message = "the eval made no assertion, so it proves nothing. Add a check, such as t.succeeded()."
        attempt.note("author", message, attempt.source)


async def _wind_down(attempt: AttemptState) -> None:
    cancelled = {
        task for task in (*attempt.sending.values(), *(t for _, t in attempt.prepared.values())) if task
    }
    for task in cancelled:
        task.cancel()
    if cancelled:
        await asyncio.wait(cancelled, timeout=5)
    if attempt.background:
        for outcome in await asyncio.gather(*attempt.background, return_exceptions=True):
            if isinstance(outcome, Exception):
                attempt.add_error(outcome, "exception")
        if attempt.interrupted and not attempt.errors:
            attempt.note("interrupted", "the run was interrupted")
    for session, _ in reversed(attempt.prepared.values()):
        if session.agent.teardown:
            await _clean_up(attempt, "agent teardown", call_hook(session.agent.teardown, session.ctx))
    if attempt.workspace:
        verdict, _ = decide(attempt.assertions, attempt.errors, False, bool(attempt.asserted))
        await _clean_up(
            attempt, None, attempt.workspace.close(passed=verdict == "passed" or attempt.interrupted)
        )


async def _clean_up(attempt: AttemptState, phase: str | None, work: Awaitable[None]) -> None:
    # An agent's clean-up gets as long again as its attempt; a sandbox must be stopped however short that is.
    seconds = min(max(attempt.timeout, 5), _CLEAN_UP_SECONDS) if phase else _CLEAN_UP_SECONDS
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            await (attempt.timed(phase, work) if phase else work)
    except (Exception, SystemExit) as error:
        late = TimeoutError(f"clean-up took more than {seconds:g} s")
        attempt.add_error(late if limit.expired() else error, "teardown")


def why_unusable(attempt: AttemptState) -> str | None:
    """A judge that cannot work stops the arm only if verdicts depend on it."""
    if attempt.notice and any(a["reason"] == attempt.notice and is_decisive(a) for a in attempt.assertions):
        return attempt.notice
    return attempt.unusable


def release(attempt: AttemptState) -> None:
    """Breaks the cycles, so that a long reply is freed now and not at some later collection."""
    for session in attempt.sessions:
        del session.ctx
        session.client = None
    attempt.workspace = None
    attempt.to_await.clear()
    attempt.tasks.clear()
