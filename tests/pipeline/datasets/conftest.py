import pytest


@pytest.fixture
def tree(tmp_path):
    """Makes a folder from names, or from names and contents."""

    def make(*names):
        for item in names:
            for name, data in item.items() if isinstance(item, dict) else [(item, b"scan")]:
                path = tmp_path / "source" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / "source"

    return make
