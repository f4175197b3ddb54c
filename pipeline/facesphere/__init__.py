"""3D face recognition from a folder of scans to a report.

Every command but `settings` is a function here, under the same name. See docs/api.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facesphere.errors import FacesphereError as FacesphereError

if TYPE_CHECKING:
    from facesphere.api.aligning import align as align
    from facesphere.api.checking import check as check
    from facesphere.api.collection import audit as audit
    from facesphere.api.collection import group as group
    from facesphere.api.correction import correct as correct
    from facesphere.api.demonstration import demo as demo
    from facesphere.api.erasure import forget as forget
    from facesphere.api.experimenting import experiment as experiment
    from facesphere.api.job import Job as Job
    from facesphere.api.job import start as start
    from facesphere.api.verbs import evaluate as evaluate
    from facesphere.api.verbs import export as export
    from facesphere.api.verbs import extract as extract
    from facesphere.api.verbs import features as features
    from facesphere.api.verbs import run as run
    from facesphere.api.views import Results as Results
    from facesphere.api.views import Study as Study
    from facesphere.methods.descriptors import Descriptor as Descriptor
    from facesphere.methods.method import Method as Method
    from facesphere.recognition.identification import Gallery as Gallery
    from facesphere.recognition.identification import identify as identify
    from facesphere.recognition.inspection import inspect as inspect
    from facesphere.recognition.verification import verify as verify
    from facesphere.recognition.verification import verify_all as verify_all
    from facesphere.settings import Settings as Settings

__version__ = "0.1.0"

# No module may share a name with a verb: importing it would take the verb's place here.
_EXPORTS = {
    "api.collection": ("audit", "group"),
    "api.correction": ("correct",),
    "api.aligning": ("align",),
    "api.experimenting": ("experiment",),
    "api.demonstration": ("demo",),
    "api.checking": ("check",),
    "api.erasure": ("forget",),
    "api.job": ("Job", "start"),
    "api.verbs": ("evaluate", "export", "extract", "features", "run"),
    "api.views": ("Results", "Study"),
    "methods.descriptors": ("Descriptor",),
    "methods.method": ("Method",),
    "recognition.identification": ("Gallery", "identify"),
    "recognition.inspection": ("inspect",),
    "recognition.verification": ("verify", "verify_all"),
    "settings": ("Settings",),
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
