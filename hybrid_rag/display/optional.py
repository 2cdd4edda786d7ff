"""pandas and matplotlib, which only the `notebooks` extra installs."""

from importlib import import_module
from typing import Any

from hybrid_rag.errors import MissingDependencyError


def frame(rows: list[dict[str, Any]], columns: list[str] | None = None) -> Any:
    return _imported("pandas", "to_pandas()").DataFrame(rows, columns=columns)


def pyplot() -> Any:
    return _imported("matplotlib.pyplot", "plot()")


def _imported(module: str, user: str) -> Any:
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (package, module):
            raise  # Installed but broken: our advice would mislead.
        raise MissingDependencyError(
            f"{user} needs {package}, of the notebooks extra. Run: pip install {package}"
        ) from error
