"""From a folder or a manifest to a list of labelled scans."""

from .discovery import catalogue
from .entries import Catalogue, Entry
from .settings import SourceSettings

__all__ = ["Catalogue", "Entry", "SourceSettings", "catalogue"]
