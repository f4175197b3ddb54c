import pytest

from facesphere.datasets import SourceSettings, catalogue
from facesphere.errors import FacesphereError

CLEAN = "path,subject,expression\nscans/é.ply,007,neutral\nscans/b.ply,7,smile\n"


@pytest.fixture
def listed(tree):
    def listed(text, **settings):
        root = tree("scans/é.ply", "scans/b.ply", {"list.csv": text})
        return catalogue(root / "list.csv", SourceSettings(**settings))

    return listed


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Study "2, scans;,,\n\n' + CLEAN,
        CLEAN.replace("path,subject,expression", '" File name ",SUBJECT ID,Expression '),
        CLEAN.replace("scans/", ".\\Scans\\").replace("b.ply", "B.PLY"),
        CLEAN.replace("scans/", "C:\\Users\\me\\study\\scans\\"),
        CLEAN.replace("scans/", "/old/home/scans/"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("007", '"=""007"""').replace("neutral", "Neutral"),
        CLEAN + "# checked twice\n" + CLEAN,
    ],
)
def test_manifests_as_spreadsheets_save_them(listed, tmp_path, text):
    entries = listed(text).entries
    assert [(entry.location, entry.subject, entry.labels) for entry in entries] == [
        (str(tmp_path / "source/scans/é.ply"), "007", {"expression": "neutral"}),
        (str(tmp_path / "source/scans/b.ply"), "7", {"expression": "smile"}),
    ]
    assert all(entry.path in text for entry in entries)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(listed, encoding):
    with pytest.raises(FacesphereError, match=r"list\.csv, line \d: not UTF-8.*source\.encoding"):
        listed(CLEAN.encode(encoding))
    assert listed(CLEAN.encode(encoding), encoding=encoding).entries == listed(CLEAN).entries


def test_missing_files_stay_and_repeats_count_once(listed):
    found = listed(CLEAN + "scans/gone.ply,7,\n./scans/b.ply,7,smile\n")
    assert [entry.path for entry in found.entries] == [
        "scans/é.ply",
        "scans/b.ply",
        "scans/gone.ply",
    ]
    assert found.description == "Manifest: 3 scans of 2 people"
    assert "counted once: ./scans/b.ply" in found.notes[0]
    assert "scans/gone.ply" in found.notes[1]


def test_two_foreign_paths_never_become_one_file(listed):
    entries = listed("path,subject\nC:\\x\\scans\\b.ply,1\nC:\\y\\scans\\b.ply,2\n").entries
    assert entries[0].location != entries[1].location


def test_a_split_belongs_to_the_person(listed):
    entries = listed("path,subject,split\na,1,\nb,1,Training\nc,2,TEST\n").entries
    assert [entry.labels["split"] for entry in entries] == ["train", "train", "test"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("scan,who\na.ply,1\n", "'path' and 'subject'; it starts 'scan,who'"),
        ("path,subject\n\n", "lists no scans"),
        ("path,subject,Subject\n", "more than one column named subject"),
        ("title\npath,subject\na,1\n\nb,\n", "line 5: b has no subject"),
        ("path,subject\n,1\n", "line 2: there is no path"),
        ("path,subject\na,#N/A\n", "has no subject"),
        ("path,subject\na,1\na,2\n", "both subject '1' and subject '2'"),
        ("path,subject,pose\na,1,up\na,1,down\n", "listed twice"),
        ("path,subject\na,Ann\nb,ann\n", "letter case"),
        ("path,subject\na,Doe, J\n", "line 2: more cells"),
        ('path,subject,note\na,1,"open\nb,2,\n', "line 2: a quotation mark is never closed"),
        ('path,subject,note\na,1,"open\nb,2,"shut"\n', "line 2: .*quotation mark"),
        ("path,subject,split\na,1,train\nb,1,test\n", "'1' is in both"),
        ("path,subject,split\na,1,train\nb,2,\n", "'2' has no split"),
        ("path,subject,split\na,1,val\n", "must be train or test"),
    ],
)
def test_doubtful_manifests_are_refused_with_the_cause(listed, text, cause):
    with pytest.raises(FacesphereError, match=r"list\.csv.*" + cause):
        listed(text)


def test_a_subset_by_label(listed):
    assert [e.subject for e in listed(CLEAN, subset="Expression=Smile").entries] == ["7"]
    with pytest.raises(FacesphereError, match="there are neutral, smile"):
        listed(CLEAN, subset="expression=smile,smlie")
