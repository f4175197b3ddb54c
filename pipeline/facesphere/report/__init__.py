"""What people read: report.html to share, review.html to keep, and the exports.

`outline` arranges the `tables` and `charts` of results.json into a `document`, which `pages`,
`drawing` and `formats` render.
"""

from facesphere.report.writing import export, write_reports

__all__ = ["export", "write_reports"]
