from dataclasses import replace

import psutil
import pytest

from facesphere.report.document import Axis, Chart, Curve
from facesphere.report.drawing import draw
from facesphere.report.plotter import plotter

CHARTS = [Chart(f"n{n}", "", Axis("x"), Axis("y"), [Curve("é", [0, 1], [n, 9])]) for n in range(3)]


def test_several_processes_draw_what_this_one_would():
    with plotter(2) as begin:
        drawn = begin(CHARTS, ["svg", "pdf"])()
    assert drawn == {f"{c.name}.{kind}": draw(c, kind) for c in CHARTS for kind in ("svg", "pdf")}


def test_a_plot_that_fails_is_an_error_that_shows_its_cause(capfd):
    with plotter() as begin, pytest.raises(RuntimeError, match="draws plots"):
        begin([replace(CHARTS[0], kind="pie")], ["svg"])()
    assert "KeyError: 'pie'" in capfd.readouterr().err


@pytest.mark.parametrize("is_drawing", [False, True])
def test_no_process_outlives_an_interruption(is_drawing):
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), plotter(2) as begin:
        assert len(set(psutil.Process().children()) - before) == 2
        if is_drawing:
            begin(CHARTS * 100, ["pdf"])
        raise KeyboardInterrupt
    assert not set(psutil.Process().children()) - before
