import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_array_max_ulp

from facesphere_tasks.errors import Refusal

POINTS = [[1.5, 2, 3], [4, -5.25, 6], [7, 8, 0.5]]


@pytest.mark.parametrize(
    "data",
    [
        "1.5 2 3\n  4\t-5.25   6 255 0 0\n+7 8. 5E-1",
        "1.5, 2, 3\n4, -5.25, 6,\n7, 8, .5\n",
        "1,5 2 3\n4 -5,25 6\n7 8 0,5\n",
        "1,5;2;3\r\n;;\r\n4;-5,25;6\r\n7;8;0,5\r\n",
        "1,5\t2\t3\n4\t-5,25\t6\n7\t8\t0,5\n",
        "1.5 2 3\t9\t9\t9\n4 -5.25 6\t9\t9\t9\n7 8 .5\t9\t9\t9\n",
        '"x","y","z"\n"1.5","2","3"\n"4","-5.25","6"\n"7","8","0.5"\n',
        "Scan of Zoë,,\n\n//X,Y,Z\n1.5,2,3\n# note\n4,-5.25,6 # note\n7,8,0.5\n",
        "part;Z (mm);X (mm);Y (mm)\nleft eye;3;1,5;2\n;6;4;-5,25\nnose;0,5;7;8\n",
        "nx ny nz x y z\n0 0 1 1.5 2 3\n0 0 1 4 -5.25 6\n0 0 1 7 8 .5\n",
        'name,x,y,z\n"eye, left",1.5,2,3\nb,4,-5.25,6\n"#3",7,8,0.5\n',
        'x,y,z\n"1,5",2,3\n4,"-5,25",6\n7,8,"0,5"\n',
        ",0,1,2\n0,1.5,2,3\n1,4,-5.25,6\n2,7,8,0.5\n",
        "0,1,2\n1.5,2,3\n4,-5.25,6\n7,8,0.5\n",
        "x y z\n1 1.5 2 3\n2 4 -5.25 6\n3 7 8 0.5\n",
        "1 1.5 2 3\n2 4 -5.25 6\n3 7 8 0.5\n",
        "3\n1.5 2 3 0\n4 -5.25 6 0\n7 8 0.5 0\n",
        "1.5,2,3\n1,,3\n4,-5.25,6\n1,2,\nNaN,inf,NA\n7,8,0.5\n",
        "1.5\t2\t3\n1\t\t3\t9\n4\t-5.25\t6\n7\t8\t0.5\n",
    ],
)
def test_tables_as_people_save_them(read, data):
    assert read("a.csv", data).points.tolist() == POINTS


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("1 2 3\r\n\r\n4 5\r\n", "line 3 is cut short: '4 5'"),
        ("x y z\n1 2 3\n4 5 six\n", "line 3 holds something other than numbers"),
        ("1.5 2 3\n1,234 5 6\n", "both points and commas"),
        ("1.5 2 3\n" * 50 + "1,234 5 6\n", "line 51 holds"),
        ("1.5,2,3\n" * 50 + '4,5,"1,234"\n', "line 51 holds"),
        ("1.5,2,3\n4,5,1,234.5\n", "commas"),
        ("1,5;2;3\n1 234,5;5;6\n", "line 2 holds"),
        ("120;-35;998\n121;-35;1,002\n", "decimals or thousands"),
        ("1 2 3\n4 5 6e\n", "line 2 holds"),
        ("1 2 3\n4 5 -\n", "line 2 holds"),
        ("12,05,3,5,40,25\n", "commas"),
        ("x,y,z\n12,5,3,5,40,25\n", "commas"),
        ("5\n1 2 3\n", "declares 5 points, the file holds 1"),
        ("1 2\n3 4\n", "no rows of three numbers"),
        ("1 2 3\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(read, data, cause):
    with pytest.raises(Refusal, match=cause):
        read("a.xyz", data)


def test_a_damaged_first_row_is_not_dropped_in_silence(read):
    assert "ca. 1.5,2,3" in read("a.csv", "x,y,z\nca. 1.5,2,3\n4,5,6.5\n").notes[0]
    assert read("a.csv", "Scan 12\nx,y,z\n4,5,6.5\n").notes == ()


def parsed(read, words):
    lines = [" ".join(words[start : start + 3]) for start in range(0, len(words), 3)]
    return read("a.xyz", "\n".join(lines)).points.ravel()


@pytest.mark.parametrize("form", [".6f", ".0f", ".8e", ".15g"])
def test_numbers_are_rounded_as_python_rounds_them(read, form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-3, 8, 30_000)
    words = [format(value, form) for value in values]
    assert_array_equal(parsed(read, words), list(map(float, words)))


@pytest.mark.parametrize("form", [".17g", ".18e", ".40f"])
def test_long_numbers_are_within_two_units_of_the_last_place(read, form):
    rng = np.random.default_rng(0)
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-300, 300, 30_000)
    words = [format(value, form) for value in values]
    assert_array_max_ulp(parsed(read, words), np.array(list(map(float, words))), 2)


def test_large_offsets_lose_no_precision(read):
    assert read("a.xyz", "665187.522077 5648349.895035 1").points[0, 1] == 5648349.895035
