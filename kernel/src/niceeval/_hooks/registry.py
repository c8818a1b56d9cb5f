"""Finds plugins, and turns a name or a `{"use": ...}` dict into a plugin's object."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, get_args

import pluggy

from niceeval._hooks import specs
from niceeval._hooks.specs import Kind
from niceeval._model.errors import NiceEvalError, UsageError, suggest
from niceeval._model.options import validated
from niceeval._support.sources import install_hint

KINDS: tuple[Kind, ...] = get_args(Kind)
_BUILT_IN = {
    name: f"niceeval._builtin.{name}"
    for name in ("agents", "sandboxes", "matchers", "judges", "reporters", "stores", "executors")
}
# The first-party plugin that provides each name, for the hint to install it.
_PROVIDED_BY = {
    **{name: name for name in ("junit", "docker", "e2b", "modal", "autoevals", "dask", "otel", "view")},
    **{name: name for name in ("openai-agents", "langgraph", "pydantic-ai")},
    **dict.fromkeys(("claude-code", "codex", "bub"), "coding-agents"),
}


class Provided(NamedTuple):
    plugin: str
    factory: Callable[..., Any]


@functools.cache
def _installed() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group="niceeval"))


class Registry:
    """The plugins of one run. A broken one is reported when something it may provide is wanted."""

    def __init__(self, plugins: Iterable[object] = (), disabled: Iterable[str] = ()) -> None:
        self._manager = pluggy.PluginManager("niceeval")
        self._manager.add_hookspecs(specs)
        self._provided: dict[Kind, dict[str, list[Provided]]] = {}
        self.broken: dict[str, str] = {}
        self.disabled = frozenset(disabled)
        loaders: list[tuple[str, Callable[[], object]]] = [
            *((name, functools.partial(import_module, module)) for name, module in _BUILT_IN.items()),
            *((entry.name, entry.load) for entry in _installed()),
        ]
        for name in self.disabled.difference(name for name, _ in loaders):
            raise UsageError(f"disabled_plugins: no plugin is named {name!r}. {suggest(name, dict(loaders))}")
        for name, load in loaders:
            if name not in self.disabled:
                try:
                    self._register(name, load())
                except Exception as error:
                    self.broken[name] = f"{type(error).__name__}: {error}"
        for plugin in plugins:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            try:
                self._register(name, plugin() if isinstance(plugin, type) else plugin)
            except (pluggy.PluginValidationError, ValueError) as error:
                raise UsageError(f"plugins: {name} cannot be registered: {error}") from None

    def _register(self, name: str, plugin: object) -> None:
        if self._manager.is_registered(plugin):
            return
        while self._manager.has_plugin(name):
            name += "+"
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            if not self._manager.get_hookcallers(plugin):
                raise ValueError("it has no hook. Mark its functions with @niceeval.plugin.hookimpl.")
        except Exception:
            self._manager.unregister(plugin, name)
            raise

    def provided(self, kind: Kind) -> Mapping[str, list[Provided]]:
        """Every name of a kind, with the plugins that claim it."""
        if kind not in self._provided:
            found: dict[str, list[Provided]] = {}
            for hook in getattr(self._manager.hook, f"niceeval_{kind}").get_hookimpls():
                try:
                    factories = dict(hook.function())
                except Exception as error:
                    self.broken[hook.plugin_name] = (
                        f"niceeval_{kind} must return {{name: factory}} ({type(error).__name__}: {error})"
                    )
                    continue
                for name, factory in factories.items():
                    found.setdefault(name, []).append(Provided(hook.plugin_name, factory))
            self._provided[kind] = found
        return self._provided[kind]

    def factory(self, kind: Kind, name: str, others: Iterable[str] = ()) -> Callable[..., Any]:
        """The one factory of that name. `others` are further names to suggest."""
        claims = self.provided(kind).get(name, [])
        if len(claims) == 1:
            return claims[0].factory
        if claims:
            owners = " and ".join(sorted(repr(claim.plugin) for claim in claims))
            raise UsageError(
                f"the plugins {owners} both provide {name!r} among {kind}. Put one in disabled_plugins."
            )
        raise UsageError(self._explain_missing(kind, name, others))

    def _explain_missing(self, kind: Kind, name: str, others: Iterable[str]) -> str:
        choices = sorted([*self.provided(kind), *others])
        parts = [f"{name!r} is not among the {kind} ({', '.join(choices) or 'there are none'})."]
        parts += [
            f"The plugin {plugin!r} failed to load: {why}. Repair or reinstall it."
            for plugin, why in self.broken.items()
        ]
        if switched_off := self.disabled & {kind, name, _PROVIDED_BY.get(name)}:
            parts.append(f"Remove {min(switched_off)!r} from disabled_plugins.")
        elif name in _PROVIDED_BY and _PROVIDED_BY[name] not in self.broken:
            parts.append(install_hint(_PROVIDED_BY[name]))
        elif (nearest := suggest(name, choices)).startswith("Did"):
            parts.append(nearest)
        return " ".join(parts)

    def create(self, kind: Kind, spec: object) -> Any:
        """Resolves `"name"` and `{"use": "name", **options}`. Anything else is the object itself."""
        if not isinstance(spec, str | Mapping):
            return spec
        options = {"use": spec} if isinstance(spec, str) else dict(spec)
        name = options.pop("use", None)
        if not isinstance(name, str):
            raise UsageError(f'a dict that chooses among {kind} needs a name: {{"use": "<name>", ...}}')
        factory = self.factory(kind, name)
        if options and inspect.isfunction(factory) and not hasattr(factory, "__wrapped__"):
            factory = validated(factory)
        try:
            return factory(**options)
        except NiceEvalError:
            raise
        except Exception as error:
            raise UsageError(f"{name!r} could not be created: {type(error).__name__}: {error}") from error


_active: Registry | None = None


def activate(registry: Registry) -> None:
    """Makes the public modules resolve names through this run's registry."""
    global _active
    _active = registry


def active_registry() -> Registry:
    """The current run's registry or, outside a run, one of whatever is installed."""
    global _active
    if _active is None:
        _active = Registry()
    return _active


def public_attribute(kind: Kind, attribute: str, name: str) -> Callable[..., Any]:
    """Serves a public module's `__getattr__` from the registry."""
    if attribute.startswith("_"):
        raise AttributeError(attribute)
    try:
        return active_registry().factory(kind, name)
    except UsageError as error:
        raise AttributeError(str(error)) from None
