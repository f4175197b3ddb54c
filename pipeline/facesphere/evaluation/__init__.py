"""From stored features to results.json: split, training, templates, scores and figures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facesphere.evaluation.run import evaluate
    from facesphere.evaluation.templates import update_templates

__all__ = ["evaluate", "update_templates"]
_MODULES = {"evaluate": "run", "update_templates": "templates"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that reading the settings does not load Dask or Numba."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
