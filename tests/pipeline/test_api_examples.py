import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_of_the_api_and_the_format_run(client, scan_folder, monkeypatch):
    monkeypatch.chdir(scan_folder.parent)
    text = "".join((DOCS / page).read_text("utf-8") for page in ("api.md", "study-format.md"))
    names = {"__name__": "example"}
    with client.as_current():
        for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(example, names)
    assert names["accepted"].shape == names["shf"].shape == (12, 676)
    assert "profile" in names["results"]["methods"]
