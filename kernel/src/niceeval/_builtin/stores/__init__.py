"""The built-in record stores."""

from niceeval._hooks.protocols import Store
from niceeval._hooks.specs import Factories, hookimpl


def _sqlite() -> Store:
    from niceeval._builtin.stores.sqlite import SqliteStore

    return SqliteStore()


def _files() -> Store:
    from niceeval._builtin.stores.files import FilesStore

    return FilesStore()


@hookimpl
def niceeval_stores() -> Factories:
    return {"sqlite": _sqlite, "files": _files}
