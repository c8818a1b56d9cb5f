"""A user's project: its configuration, plugins, agents and experiments."""

import contextlib
import functools
import inspect
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from niceeval._authoring.definitions import Config, Experiment
from niceeval._authoring.stage import Services
from niceeval._hooks.agents import Agent
from niceeval._hooks.registry import Registry, activate
from niceeval._model.errors import UsageError
from niceeval._running.loader import SourceLoader
from niceeval._support.root import CONFIG
from niceeval._support.sources import ProjectFiles

T = TypeVar("T")


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = ProjectFiles(root)
        self.loader = SourceLoader(root)
        self.loader.install()
        self._agents: dict[str, Agent] = {}
        self._adapter_errors: list[str] = []
        if (root / ".env").is_file():
            self._load_dotenv()
        has_config = (root / CONFIG).is_file()
        self.config = self._declared(CONFIG, "niceeval_config", Config, "config") if has_config else Config()
        with self.blaming(CONFIG):
            self.registry = Registry(self.config.plugins, self.config.disabled_plugins)
            activate(self.registry)
            self.services = Services(self.config, self.registry, self.files, self.find_agent)

    def _load_dotenv(self) -> None:
        from dotenv import dotenv_values

        try:
            values = dotenv_values(self.root / ".env", encoding="utf-8-sig")
            for name, value in values.items():
                if value is not None:
                    os.environ.setdefault(name, value)
        except ValueError:
            raise UsageError(".env is not UTF-8 text. Save it again as UTF-8.") from None

    @contextlib.contextmanager
    def blaming(self, path: str) -> Iterator[None]:
        """Turns whatever goes wrong into one message with a file and, where there is one, a line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            raise UsageError(self.files.located(error, path)) from None

    def _declared(self, path: str, name: str, kind: type[T], variable: str, hint: str = "") -> T:
        with self.blaming(path):
            found = _instances(self.loader.load(path, name), kind)
        if variable not in found and len(found) != 1:
            raise UsageError(f"{path}:1: it must set `{variable} = define_{variable}(...)`.{hint}")
        return found.get(variable) or found.popitem()[1]

    def experiment_ids(self) -> list[str]:
        ids = self.loader.files("experiments", ".py")
        return [id for id in ids if not any(part.startswith("_") for part in id.split("/"))]

    def experiment(self, id: str) -> Experiment:
        hint = " If it is only a helper, start its name with an underscore."
        return self._declared(
            f"experiments/{id}.py", f"experiments.{id.replace('/', '.')}", Experiment, "experiment", hint
        )

    def find_agent(self, spec: object) -> Agent:
        """Resolves an agent, its name, or `{"use": name, ...}`. The project's names come first."""
        if isinstance(spec, str):
            if spec not in self._agents:
                self._agents[spec] = self._by_name(spec)
            return self._agents[spec]
        agent = self.registry.create("agents", spec)
        if isinstance(agent, Agent):
            return agent
        hint = (
            "Decorate it with @define_agent, or call it if it makes one." if inspect.isfunction(agent) else ""
        )
        raise UsageError(f"an agent is needed here, not {type(agent).__name__}. {hint}".rstrip())

    def _by_name(self, name: str) -> Agent:
        listed = self.config.agents
        configured = (
            dict(listed) if isinstance(listed, Mapping) else {a.name: a for a in map(self.find_agent, listed)}
        )
        if name in configured:
            agent = self.find_agent({"use": spec} if isinstance(spec := configured[name], str) else spec)
            return agent.model_copy(update={"name": name})
        claims = self._adapters.get(name, {})
        if len(claims) > 1:
            raise UsageError(
                f"{' and '.join(path for path, _ in claims.values())} both define {name!r}. Rename one."
            )
        if claims:
            return next(iter(claims.values()))[1]
        try:
            self.registry.factory("agents", name, others=[*configured, *self._adapters])
        except UsageError as error:
            broken = "".join(f"\nAn adapter failed to load: {why}" for why in self._adapter_errors)
            raise UsageError(f"{error}{broken}") from None
        return self.find_agent({"use": name})

    @functools.cached_property
    def _adapters(self) -> dict[str, dict[int, tuple[str, Agent]]]:
        found: dict[str, dict[int, tuple[str, Agent]]] = {}
        for stem in self.loader.files("adapters", ".py"):
            path = f"adapters/{stem}.py"
            try:
                module = self.loader.load(
                    path, f"adapters.{stem.replace('/', '.')}".removesuffix(".__init__")
                )
            except (Exception, SystemExit) as error:
                self._adapter_errors.append(self.files.located(error, path))
                continue
            for agent in _instances(module, Agent).values():
                found.setdefault(agent.name, {}).setdefault(id(agent), (path, agent))
        return found


def _instances(module: ModuleType, kind: type[T]) -> dict[str, T]:
    return {name: value for name, value in vars(module).items() if issubclass(type(value), kind)}
