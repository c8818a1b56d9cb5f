"""From an address to a page of HTML, for the server and the static report alike."""

import functools
import inspect
import json
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError, create_model

from niceeval import records
from niceeval.records import RecordError, printable
from niceeval_view.address import Address, Context, at, attempt_at
from niceeval_view.pages.attempt import attempt_page, pair_page, value_page
from niceeval_view.pages.compare import compare_page
from niceeval_view.pages.history import history
from niceeval_view.pages.run import run_page
from niceeval_view.shelf import NotFound, Shelf

PAGES: dict[str, Callable[..., Context]] = {
    "history": history,
    "run": run_page,
    "attempt": attempt_page,
    "pair": pair_page,
    "value": value_page,
    "compare": compare_page,
}
ASSETS = {"viewer.css": "text/css", "viewer.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MARKS = {
    **records.MARKS,
    "ok": "✓",
    "warning": "▲",
    "unmet": "–",
    "undecided": "?",
    "unfinished": "…",
    "incomplete": "…",
    "damaged": "!",
}
_KERNEL_NAMES = (
    "VERDICTS arm_figures describe_event format_cost format_difference format_duration format_usage preview"
)
_INDENTED = json.JSONEncoder(ensure_ascii=False, indent=2)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,40}[mK]")


class Page(NamedTuple):
    status: int
    body: bytes


def policy(own: str) -> str:
    """Nothing inline runs, and nothing loads from anywhere but `own`."""
    allowed = "; ".join(f"{what}-src {own}" for what in ("script", "style", "img", "connect"))
    return f"default-src 'none'; {allowed}; form-action {own}; base-uri 'none'"


def _visible(value: object) -> object:
    """Spells out the characters that would hide or reorder recorded text. Jinja escapes it afterwards."""
    if type(value) is not str or value.isprintable():
        return value
    return "\n".join(map(printable, _COLOUR_CODE.sub("", value).replace("\r\n", "\n").split("\n")))


def _as_text(value: object, width: int) -> str:
    """Text as it is, and data as JSON, which stops soon after `width` characters."""
    if isinstance(value, str):
        return value
    text = ""
    for piece in _INDENTED.iterencode(value):
        text += piece
        if len(text) >= width:
            return text
    return text if len(text) > 100 else json.dumps(value, ensure_ascii=False)


@functools.cache
def _query_model(kind: str) -> type[BaseModel]:
    """A page's keyword parameters are its query."""
    fields: dict[str, Any] = {
        name: (each.annotation, ... if each.default is each.empty else each.default)
        for name, each in inspect.signature(PAGES[kind]).parameters.items()
        if each.kind is each.KEYWORD_ONLY
    }
    return create_model(kind, **fields)


class Renderer:
    def __init__(self, project: str, link: Callable[[Address], str], *, static: bool) -> None:
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=_visible,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters.update(
            as_text=_as_text, shell_words=shlex.join, commas="{:,}".format, percent="{:.1%}".format
        )
        self._templates.globals.update(
            {name: getattr(records, name) for name in _KERNEL_NAMES.split()},
            link=link,
            at=at,
            attempt_at=attempt_at,
            MARKS=_MARKS,
            static=static,
            file_policy=policy("'self' file:"),
            project=project,
        )

    def compile(self) -> None:
        for name in self._templates.list_templates():
            self._templates.get_template(name)
        for kind in PAGES:
            _query_model(kind)

    def render(self, shelf: Shelf, address: Address) -> Page:
        if address.kind not in PAGES:
            return self.problem(404, "No such page", "The viewer has nothing at this address.")
        try:
            query = dict(_query_model(address.kind).model_validate(dict(address.query)))
        except ValidationError as error:
            wrong = "; ".join(f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
            return self.problem(400, "This address is not valid", wrong)
        try:
            context = PAGES[address.kind](shelf, **query)
            return self._fill(200, address.kind, {**context, "here": address.but(figures=None)})
        except NotFound as error:
            return self.problem(404, "Not found", str(error))
        # A record is a file that anything may have happened to.
        except Exception as error:
            why = str(error) if isinstance(error, RecordError) else f"{type(error).__name__}: {error}"
            return self.problem(500, "This record cannot be read", why, damaged=True)

    def problem(self, status: int, title: str, message: str, *, damaged: bool = False) -> Page:
        return self._fill(status, "problem", {"title": title, "message": message, "damaged": damaged})

    def _fill(self, status: int, template: str, context: Context) -> Page:
        html = self._templates.get_template(f"{template}.html").render({"stamp": None, **context})
        return Page(status, html.encode(errors="backslashreplace"))
