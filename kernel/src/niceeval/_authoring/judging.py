"""`t.judge`."""

from typing import TYPE_CHECKING, Any

from niceeval._authoring.checking import check
from niceeval._authoring.handles import Handle
from niceeval._authoring.state import AttemptState
from niceeval._model.errors import SetupError, UsageError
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

    def __getattr__(self, name: str) -> Any:
        """A plugin's recipes, which judge this scope's conversation."""
        if name.startswith("_"):
            raise AttributeError(name)
        registry = self._attempt.stage.services.registry
        try:
            recipes = registry.factory("recipes", name)
        except UsageError as error:
            # A missing plugin would end every attempt here, after its agent has been paid.
            if registry.broken or not registry.provided("recipes"):
                raise SetupError(f"t.judge.{name}: {error}") from None
            self._attempt.mistake(f"t.judge.{name}: {error}")
        return recipes(self._scope)
