import pytest
from pydantic import ValidationError

from facesphere.datasets import SourceSettings


@pytest.mark.parametrize(
    "given", ["500,510,320,240", " (500, 510, 320.0, 240)", [500, 510, 320, 240]]
)
def test_intrinsics_as_numbers(given):
    assert SourceSettings(intrinsics=given).reader_options()["intrinsics"][:4] == (
        500,
        510,
        320,
        240,
    )


def test_intrinsics_from_a_file_are_kept_as_numbers(tmp_path):
    path = tmp_path / "camera.json"
    path.write_text('{"fx": 5, "fy": 6, "cx": 3, "cy": 2, "width": 7, "height": 4}')
    settings = SourceSettings(intrinsics=str(path))
    path.unlink()
    assert settings.intrinsics == (5, 6, 3, 2, 7, 4, 0)
    assert SourceSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("1,2,3", "four numbers"),
        ([1, 2, 3, None], "four numbers"),
        ("0,2,3,4", "positive"),
        ("gone.json", r"gone\.json: No such file"),
    ],
)
def test_wrong_intrinsics(given, cause):
    with pytest.raises(ValidationError, match=cause):
        SourceSettings(intrinsics=given)
