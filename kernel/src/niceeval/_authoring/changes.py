"""Assertions on the files that the agent changed."""

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from niceeval._authoring.handles import Handle
from niceeval._matching.evaluate import boolean_match, evaluate
from niceeval._matching.logic import any_of
from niceeval._matching.membership import includes
from niceeval._matching.text import pattern as regex_match
from niceeval._model.match import MATCHED, Match, Result, all_hold, decided
from niceeval._model.saveable import Json

if TYPE_CHECKING:
    from niceeval._authoring.state import AttemptState
    from niceeval._sandbox.service import Workspace

_REGEX_SIGNS = r"\\[\w\W]|[.\])][*+?{]|\w\|\w|^\^|\$$|^\(\?"
_TOO_LARGE = "{} is too large for its content to be tracked. Use a command, or t.sandbox.read_text."


class ChangeAssertions:
    """Part of `t`. Each reads the net change made during sends so far."""

    __slots__ = ()

    if TYPE_CHECKING:
        _attempt: AttemptState

        def _workspace(self) -> Workspace: ...

    def file_changed(
        self, path: str | os.PathLike[str], match: str | re.Pattern[str] | Match | None = None
    ) -> Handle:
        """The agent added or edited the file. `match` is applied to the text that it left there."""
        path = self._relative(path)
        rule = None if match is None else _text_match(match, "file_changed")
        file = self._workspace().diff.get(path)
        seen: dict[str, Json] = {}
        if not file or file.change == "deleted":
            result = Result("mismatched", f"{path} was {'deleted' if file else 'not changed'}")
        elif rule is None:
            result = MATCHED
        elif file.text is None:
            result = Result("unavailable", _TOO_LARGE.format(path))
        else:
            result, seen = evaluate(rule, file.text), {"text": file.text}
        config = {"path": path} if rule is None else {"path": path, "match": rule.__saveable__()}
        return self._register_change("file_changed", config, result, seen, [path], witnessed=bool(file))

    def file_deleted(self, path: str | os.PathLike[str]) -> Handle:
        path = self._relative(path)
        file = self._workspace().diff.get(path)
        result = decided(bool(file and file.change == "deleted"), f"{path} was not deleted")
        return self._register_change("file_deleted", {"path": path}, result, {}, [path], witnessed=bool(file))

    def changed_paths(self, paths: Iterable[str | os.PathLike[str]]) -> Handle:
        """The agent added, edited or deleted exactly these files."""
        if isinstance(paths, str | os.PathLike):
            self._attempt.mistake(f"changed_paths takes a list: changed_paths([{os.fspath(paths)!r}])")
        wanted = sorted({self._relative(path) for path in paths})
        return self._exactly("changed_paths", {"paths": wanted}, wanted)

    def no_changes(self) -> Handle:
        return self._exactly("no_changes", {}, [])

    def not_in_diff(self, pattern: str | re.Pattern[str] | Match) -> Handle:
        """No line that the agent added holds this text, or fits this pattern."""
        rule = _text_match(_either_reading(pattern), "not_in_diff")
        results: list[Result] = []
        hits: list[Json] = []
        for path, file in self._workspace().diff.items():
            if file.added_lines is None:
                results.append(Result("unavailable", _TOO_LARGE.format(path)))
                continue
            for text in _texts_to_search(file.added_lines):
                result = evaluate(rule, text)
                if result.outcome == "matched":
                    hits.append({"path": path, "text": text})
                    results.append(Result("mismatched", f"the agent added it to {path}"))
                    break
                if result.outcome != "mismatched" or result.wrong_type:
                    results.append(result)
                    break
        config = {"pattern": pattern if type(pattern) is str else rule.__saveable__()}
        seen = {"found": hits}
        return self._register_change("not_in_diff", config, all_hold(results), seen, [], witnessed=bool(hits))

    def _exactly(self, name: str, config: dict[str, Json], wanted: list[str]) -> Handle:
        changed = self._workspace().diff.keys()
        surplus, missing = sorted(changed - wanted), sorted(set(wanted) - changed)
        reason = "; ".join(
            f"{what}: {', '.join(paths[:10])}{', …' * (len(paths) > 10)}"
            for what, paths in (("unexpected changes", surplus), ("not changed", missing))
            if paths
        )
        return self._register_change(
            name, config, decided(not reason, reason), {}, wanted, witnessed=bool(surplus)
        )

    def _relative(self, path: str | os.PathLike[str]) -> str:
        if not isinstance(path, str | os.PathLike):
            self._attempt.mistake(f"a path is text, not {type(path).__name__}")
        workdir = self._workspace().workdir
        return posixpath.relpath(posixpath.join(workdir, path), workdir)

    def _register_change(
        self,
        name: str,
        config: dict[str, Json],
        result: Result,
        seen: dict[str, Json],
        paths: list[str],
        *,
        witnessed: bool,
    ) -> Handle:
        """`witnessed` says that a captured change gave the result, and not the lack of one."""
        workspace = self._workspace()
        if gap := workspace.diff_lost or (None if witnessed else workspace.diff_gap(paths)):
            result = Result("unavailable", gap)
        subject = {"changes": {path: file.change for path, file in workspace.diff.items()}, **seen}
        return Handle(
            self._attempt, self._attempt.register({"name": name, "config": config}, subject, result)
        )


def _texts_to_search(lines: list[str]) -> list[str]:
    """Line by line for a pattern's ^ and $; together for one that spans lines; each without CRLF's CR too."""
    bare = [line.removesuffix("\r") for line in lines]
    forms = [lines] if bare == lines else [bare, lines]
    return [text for form in forms if form for text in (*form, "\n".join(form))]


def _either_reading(pattern: str | re.Pattern[str] | Match) -> str | re.Pattern[str] | Match:
    """Text that looks like a regular expression is also sought as one, or it would pass by mistake."""
    if isinstance(pattern, str) and re.search(_REGEX_SIGNS, pattern):
        with suppress(re.error):
            regex = re.compile(pattern)
            if not regex.search(""):
                return any_of(includes(pattern), regex_match(regex))
    return pattern


def _text_match(match: str | re.Pattern[str] | Match, user: str) -> Match:
    if isinstance(match, str):
        return includes(match)
    return regex_match(match) if isinstance(match, re.Pattern) else boolean_match(match, user)
