"""A study as it is kept, on a disk or at any fsspec address. See docs/study-format.md."""

from facesphere.store.files import Folder
from facesphere.store.store import Store
from facesphere.store.table import ScanRecord, ScanTable

__all__ = ["Folder", "ScanRecord", "ScanTable", "Store"]
