"""What people read: report.html."""

from __future__ import annotations

from typing import Any

from facesphere.store import Store


def write_reports(store: Store, results: dict[str, Any]) -> None:
    """Write the study's report from the content of results.json."""
    from facesphere.study import Results, Study, html_table

    rows = Results(results, Study(store.address))._rows()
    table = html_table(("Method", "VR at 0.1% FAR", "EER", "Rank 1"), rows)
    store.write_text(
        "report.html", f"<!doctype html><meta charset=utf-8><title>Report</title>{table}"
    )
