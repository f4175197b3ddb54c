"""3D face recognition from a folder of scans to a report.

Every command is a function here: `demo`, `run`, `extract`, `evaluate`, `inspect`, `verify`,
`identify`, `export` and `forget`. See docs/api.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facesphere.errors import FacesphereError as FacesphereError

if TYPE_CHECKING:
    from facesphere.api import demo as demo
    from facesphere.api import evaluate as evaluate
    from facesphere.api import extract as extract
    from facesphere.api import features as features
    from facesphere.api import forget as forget
    from facesphere.api import run as run
    from facesphere.descriptors import Descriptor as Descriptor
    from facesphere.inspection import inspect as inspect
    from facesphere.job import Job as Job
    from facesphere.job import start as start
    from facesphere.methods import Method as Method
    from facesphere.recognition import Gallery as Gallery
    from facesphere.recognition import identify as identify
    from facesphere.recognition import verify as verify
    from facesphere.report import export as export
    from facesphere.settings import Settings as Settings
    from facesphere.study import Results as Results
    from facesphere.study import Study as Study

__version__ = "0.1.0"

# No module may share a name with a verb: importing it would take the verb's place here.
_EXPORTS = {
    "api": ("demo", "evaluate", "extract", "features", "forget", "run"),
    "descriptors": ("Descriptor",),
    "inspection": ("inspect",),
    "job": ("Job", "start"),
    "methods": ("Method",),
    "recognition": ("Gallery", "identify", "verify"),
    "report": ("export",),
    "settings": ("Settings",),
    "study": ("Results", "Study"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["FacesphereError", *_HOMES]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that importing the package is instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'facesphere' has no attribute {name!r}")
    return getattr(import_module(f"facesphere.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
