"""Removes secrets from text and JSON data."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from niceeval._model.saveable import Json

MARK = "[REDACTED:"
MIN_LENGTH = 8
_SECRET_WORDS = frozenset(
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"]
)
SECRET_HEADERS = {
    "authorization": "AUTHORIZATION",
    "proxy-authorization": "AUTHORIZATION",
    "x-api-key": "API_KEY",
    "x-goog-api-key": "API_KEY",
    "x-auth-token": "AUTHORIZATION",
    "api-key": "API_KEY",
    "cookie": "COOKIE",
    "set-cookie": "COOKIE",
}

_FRESH = r"(?!\[REDACTED:)"
_ASSIGN = r"""\\?["']?[ \t]{0,4}[:=,][ \t]{0,4}b?\\?["']?"""
_TOKEN = r"""[^\s"'\\,;)}\]]"""
_SCHEME = r"(?:bearer|basic|token|digest|negotiate|apikey|key|bot)[ \t]{1,4}"
_KEY_WORDS = ("key", "token", "secret", "password", "passwd", "sig", "signature")
_URL_KEY = rf"""([?&](?:[\w-]{{0,30}}[_-]|api|access)?(?:{"|".join(_KEY_WORDS)})=){_FRESH}[^\s&#"'\\<>)]+"""
# Each row: a character (quick to look for) and a lower-case text that must be present, the name in
# the mark, and a pattern that captures what to keep. Every repeat that can fail is bounded.
_SHAPES = (
    (("@", "://"), "URL_PASSWORD", rf"""(://[^\s/:@"']{{0,128}}:){_FRESH}[^\s/"']{{1,256}}(?=@)"""),
    (("@", "://"), "URL_PASSWORD", r"(://)[\w-]{20,256}(?=@)"),
    *((("=", f"{word}="), "URL_KEY", _URL_KEY) for word in _KEY_WORDS),
    (("=", "cookie"), "COOKIE", rf"""(cookie{_ASSIGN})[\w.%-]{{1,128}}=[^\r\n"'\\]+"""),
    (("z", "authorization"), "AUTHORIZATION", rf"(authorization{_ASSIGN}{_SCHEME}){_FRESH}{_TOKEN}+"),
    (
        ("z", "authorization"),
        "AUTHORIZATION",
        rf"(authorization{_ASSIGN}){_FRESH}(?!{_SCHEME}){_TOKEN}{{14,}}",
    ),
    (("-", "api-key"), "API_KEY", rf"(api-key{_ASSIGN}){_FRESH}{_TOKEN}{{8,}}"),
    (("-", "auth-token"), "AUTHORIZATION", rf"(auth-token{_ASSIGN}){_FRESH}{_TOKEN}{{8,}}"),
    ((" ", "bearer "), "AUTHORIZATION", r"(\bbearer )[\w.~+/=-]{20,}"),
)
_TRIGGERS: dict[int, set[bytes]] = {}
for (_character, _word), _, _ in _SHAPES:
    _TRIGGERS.setdefault(ord(_character), set()).add(_word.encode())


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def environment_secrets(environ: Mapping[str, str], named: Iterable[str] = ()) -> dict[str, str]:
    """Maps each secret value to its variable: those named, and those whose name says so."""
    found = {
        value: name
        for name, value in environ.items()
        if len(value) >= MIN_LENGTH and _SECRET_WORDS.intersection(re.split(r"[^A-Z]+", name.upper()))
    }
    return found | {environ[name]: name for name in named if environ.get(name)}


class Redactor:
    """Replaces known values, and text shaped like a credential, with `[REDACTED:NAME]`."""

    def __init__(self, secrets: Mapping[str, str], parent: "Redactor | None" = None) -> None:
        own = {
            spelling: f"{MARK}{name}]"
            for value, name in secrets.items()
            for spelling in _spellings(value)
            if spelling.strip()
        }
        self._marks: dict[str, str] = {**own, **parent._marks} if parent else own
        self._needles: list[bytes] = [*(parent._needles if parent else ()), *map(_json_spelling, own)]

    def with_secrets(self, secrets: Mapping[str, str]) -> "Redactor":
        return Redactor(secrets, self) if secrets else self

    @property
    def values(self) -> Iterable[str]:
        """Every spelling of every known secret."""
        return self._marks.keys()

    def suspects(self, encoded: bytes) -> bool:
        """Whether UTF-8 JSON might hold a secret: much cheaper than walking its data."""
        if self._needles and any(map(encoded.__contains__, self._needles)):
            return True
        lowered = encoded.lower()
        for character, words in _TRIGGERS.items():
            if character in lowered and any(map(lowered.__contains__, words)):
                return True
        return False

    def text(self, text: str) -> str:
        if present := [value for value in self._marks if value in text]:
            present.sort(key=len, reverse=True)
            pattern = "|".join([r"\[REDACTED:\w{1,128}\]", *map(re.escape, present)])
            text = re.sub(pattern, lambda found: self._marks.get(found[0], found[0]), text)
        if len(text) >= MIN_LENGTH:
            lowered = text.lower()
            for (character, word), name, pattern in _SHAPES:
                if character in lowered and word in lowered:
                    text = _compiled(pattern).sub(rf"\1{MARK}{name}]", text)
        return text

    def data(self, value: Json) -> Json:
        """A redacted copy of JSON data."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {
                self.text(key) if len(key) >= MIN_LENGTH else key: self._field(key, item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            if len(value) == 2 and isinstance(value[0], str):
                return [self.text(value[0]), self._field(value[0], value[1])]
            return [self.data(item) for item in value]
        if type(value) is int and abs(value) >= 10 ** (MIN_LENGTH - 1):
            return self._marks.get(str(value), value)
        return value

    def _field(self, key: str, value: Json) -> Json:
        name = SECRET_HEADERS.get(key.lower())
        if name and isinstance(value, list):
            return [self._field(key, item) for item in value]
        redacted = self.data(value)
        if not name or not isinstance(value, str):
            return redacted
        if name == "COOKIE":
            return f"{MARK}{name}]" if "=" in value else redacted
        return f"{MARK}{name}]" if value and MARK not in redacted else redacted


def _spellings(value: str) -> set[str]:
    """As it is, as JSON, `repr` and URLs escape it, and line by line, as a diff or a log may show it."""
    escaped = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value), repr(f'{value}"')[:-1])
    lines = (line.strip() for line in value.splitlines())
    return {
        value,
        value.strip(),
        quote(value, safe="", errors="replace"),
        *(text[1:-1] for text in escaped),
        *(line for line in lines if len(line) >= MIN_LENGTH),
    }


def _json_spelling(value: str) -> bytes:
    return json.dumps(value, ensure_ascii=False)[1:-1].encode(errors="replace")
