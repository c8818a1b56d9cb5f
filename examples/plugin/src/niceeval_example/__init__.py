"""The entry point. Every run imports it, so each hook imports its part only when it is called."""

from niceeval.plugin import Factories, hookimpl


@hookimpl
def niceeval_agents() -> Factories:
    from niceeval_example.agent import calculator

    return {"calculator": calculator}


@hookimpl
def niceeval_sandboxes() -> Factories:
    from niceeval_example.sandbox import FolderSandbox

    return {"folder": FolderSandbox}


@hookimpl
def niceeval_matchers() -> Factories:
    from niceeval_example.matcher import max_words

    return {"max_words": max_words}


@hookimpl
def niceeval_judges() -> Factories:
    from niceeval_example.judge import Gateway

    return {"gateway": Gateway}


@hookimpl
def niceeval_reporters() -> Factories:
    from niceeval_example.reporter import Tap

    return {"tap": Tap}


@hookimpl
def niceeval_stores() -> Factories:
    from niceeval_example.store import LinesStore

    return {"lines": LinesStore}
