"""The notebooks run as committed, and show what their text says."""

import json
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
EXPECTED = {
    "1-quick-start": (4, ["Match, at", "No match, at", "visitor.npy: person005", "npy: nobody"]),
    "2-the-papers": (10, ["one unit is 1000 mm"]),
    "3-on-a-cluster": (2, ["http://127.0.0.1:", "<Job: ", "upper_face"]),
}
"""How many pictures each draws, and words in its output."""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_without_outputs(path):
    cells = json.loads(path.read_bytes())["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    for module in ("nbclient", "ipykernel"):
        pytest.importorskip(module, reason=f"needs {module}, of the test extra")
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    nbformat.write(notebook, tmp_path / path.name)  # to look at, if this fails

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.get("data", {}) for output in outputs]
    text = "\n".join(
        [output.get("text", "") for output in outputs] + [s.get("text/plain", "") for s in shown]
    )
    pictures, words = EXPECTED[path.stem]
    assert sum(any(kind.startswith("image/") for kind in data) for data in shown) >= pictures
    assert [word for word in words if word not in text] == []
    assert "Warning" not in text
    for report in tmp_path.glob("output/*/study/report.html"):
        page = report.read_text(encoding="utf-8")
        assert "scans are simulated" in page
        assert ("upper_face" in page) == ("upper_face" in words)
