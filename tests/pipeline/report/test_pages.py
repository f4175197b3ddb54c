"""What the pages hold, and what they must not."""

import csv
import html
import re

import numpy as np
import pytest
from support import evaluate, write_pages, write_study

import facesphere
from facesphere.methods.classic import euclidean_scores
from facesphere.report import review
from facesphere.report.document import Column
from facesphere.settings import resolve
from facesphere.study import Folder, ScanRecord, editing

PLAIN = facesphere.Method("plain", "a test's own", ("rows",), euclidean_scores)


def read(store, name):
    return store.read_bytes(name).decode()


def sections(store):
    return re.findall(r'<section id="(\w+)"', read(store, "report.html"))


def reported(make_store, subjects, rows=None, method=PLAIN, **options):
    if rows is None:
        rows = np.random.default_rng(0).normal(size=(len(subjects), 4)).astype(np.float32)
    store = make_store(subjects, {"rows": rows}, **options)
    evaluate(store, resolve(), methods=[method], report=True)
    return store


def test_nothing_shareable_holds_a_subject_a_path_or_a_face(awkward):
    study = awkward.study
    shared = ["report.html", *Folder(study).files("exports")]
    for name in (name for name in shared if not name.endswith(".pdf")):
        text = html.unescape(read(study, name))
        for secret in (*study.scans.subject, ".ply", "pairs.csv", study.address, "data:image"):
            assert secret not in text, name
    assert "://" not in read(study, "report.html")
    assert "simulated" not in read(study, "report.html")


def test_the_same_results_give_the_same_bytes_under_any_matplotlib_style(awkward):
    import matplotlib

    study = awkward.study
    names = ("report.html", "review.html", "exports/plots/roc.svg")
    before = [read(study, name) for name in names]
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        with editing(study) as draft:
            write_pages(draft, awkward)
        assert matplotlib.rcParams["text.usetex"]
    assert [read(study, name) for name in names] == before


def test_the_demo_says_that_it_is_simulated_and_shows_the_papers(tmp_path, client):
    quick = {"evaluation.methods": ["shf"], "selection.trees": 3}
    results = facesphere.demo(
        tmp_path / "demo", people=8, takes=3, paper=True, settings=quick, client=client, quiet=True
    )
    study = results.study
    for name in ("report.html", "review.html", "exports/tables/headline.tex"):
        assert "These scans are simulated" in read(study, name)
    page = read(study, "report.html")
    for paper in results["paper"]:
        for figure in paper["figures"]:
            assert f'id="plot-{figure["id"]}"' in page or figure["kind"] == "harmonics"
        for table in paper["tables"]:
            assert f'id="table-{table["id"]}"' in page
    selected = results["methods"]["shf_mrmr"]["selected"]
    points = read(study, "exports/plots/selected_shf_mrmr.csv").split()[3:]
    assert points == [
        f"shf_mrmr,{m},{n}" for m, n in zip(selected["m"], selected["l"], strict=True)
    ]
    beside = {row[2] for row in exported(study, "published") if row[0] == "shf"}
    assert beside == {exported(study, "shf_table2")[0][1]}
    assert "FRGC v2.0 (published, other data)" in read(study, "exports/tables/shf_table5.csv")


@pytest.mark.parametrize(
    ("subjects", "refused", "shown", "note"),
    [
        ("a", [], [], "two test people"),
        ("aaa", [], [], "two test people"),
        ("abc", [], ["scores"], "No test person has two scans"),
        ("aab", [0, 1, 2], [], "no scan was accepted"),
        ("aab", [], ["results", "verification", "identification", "scores", "protocols"], "0.1%"),
        ("aab", [1], ["results", "verification", "identification", "scores", "protocols"], "0.1%"),
    ],
)
def test_the_smallest_studies_say_why_figures_are_missing(
    make_store, subjects, refused, shown, note
):
    store = reported(make_store, list(subjects), refused=refused)
    assert sections(store) == [*shown, "data", "provenance"]
    page = read(store, "report.html")
    assert note in page and not re.search(r"\b(None|nan)\b", page)
    assert f"{len(refused)} refused" in read(store, "review.html")


@pytest.mark.parametrize("score", [0, np.nan, np.inf, -np.inf])
def test_a_method_that_gives_every_pair_one_score_is_still_reported(make_store, score):
    def compare(a, b):
        return np.full((len(a), len(b)), score, np.float32)

    method = facesphere.Method("flat", "one score", ("rows",), compare)
    store = reported(make_store, list("aabbcc"), method=method)
    assert sections(store)[-2:] == ["data", "provenance"]


def test_labels_that_make_one_file_name_keep_their_own_tables(make_store):
    labels = dict.fromkeys(("Room", "room!", "部屋", "照明"), list("xy") * 4)
    store = reported(make_store, list("aabbccdd"), labels=labels)
    names = [name for name in store.folder.names("exports/tables") if name.endswith("_far.csv")]
    headings = {read(store, f"exports/tables/{name}")[1:].partition(",")[0] for name in names}
    assert headings == set(labels)


def test_long_lists_are_cut_and_say_so(make_store, monkeypatch):
    monkeypatch.setattr(review, "MOST_REFUSALS", 3)
    monkeypatch.setattr(review, "MOST_CARDS", 1)
    store = reported(make_store, list("ab" * 5), refused=range(5), fingerprints=["same"] * 10)
    page = read(store, "review.html")
    assert "And 2 more; scans.csv" in page and "And 8 more; facesphere audit" in page


def test_only_a_face_far_below_the_others_is_a_poor_alignment(tmp_path):
    likeness = [0.95] * 8 + [0.85, 0.7, 0.65]
    records = [
        ScanRecord(f"{n}.ply", "ab"[n % 2], key=str(n), found={"face_likeness": x, "coverage": 1})
        for n, x in enumerate(likeness)
    ]
    rows = [record.key for record in records], {"rows": np.eye(11, dtype=np.float32)}
    store = write_study(tmp_path / "study", records, [rows])
    evaluate(store, resolve(), methods=[PLAIN], report=True)
    assert re.findall(r"correct . (\S+) --leave-out", read(store, "review.html")) == [
        "10.ply",
        "9.ply",
    ]


def exported(store, table):
    return list(csv.reader(read(store, f"exports/tables/{table}.csv").splitlines()))[1:]


def test_numeric_labels_are_in_order_and_every_scan_is_accounted_for(make_store):
    subjects = np.repeat([f"p{number}" for number in range(40)], 5)
    yaw = ["0", "10", "5", "-45", ""] * 40
    yaw[1] = "Ada"
    store = reported(make_store, subjects, labels={"yaw": yaw}, refused=range(0, 200, 5))
    assert [row[0] for row in exported(store, "by_yaw_vr")] == ["'-45", "0", "5", "10"]
    assert re.search(r"In no row: \d+ scans with no value", read(store, "report.html"))
    whole, *parts = ([int(n) for n in row[1:4]] for row in exported(store, "data"))
    assert len(parts) == 3 and np.sum(parts, 0).tolist() == whole == [200, 40, 40]


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0, "0.00"), (1, "100.00"), (0.99999, ">99.99"), (1e-6, "<0.01"), (0.12345678, "12.35")],
)
def test_rounding_never_hides_an_error(value, shown):
    assert Column("rate").show(value) == shown
