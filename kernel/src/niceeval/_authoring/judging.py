"""`t.judge`."""

from typing import TYPE_CHECKING

from niceeval._authoring.checking import check
from niceeval._authoring.handles import Handle
from niceeval._authoring.state import AttemptState
from niceeval._model.match import DeferredMatch

if TYPE_CHECKING:
    from niceeval._authoring.scope import Scope


class Judging:
    def __init__(self, attempt: AttemptState, scope: "Scope") -> None:
        self._attempt, self._scope = attempt, scope

    def __call__(self, material: object, definition: DeferredMatch, /) -> Handle:
        if not isinstance(definition, DeferredMatch):
            self._attempt.mistake("t.judge takes a judge from define_judge(...). For a match, use t.check.")
        return check(self._attempt, material, definition)
