import facesphere
from facesphere.extraction import compiling
from facesphere.progress import Monitor


def test_a_first_run_says_so_and_shares_out_its_compiling(scan_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "has_cache", lambda kernel: False)
    monitor = Monitor(quiet=True)
    study = facesphere.extract(scan_folder, tmp_path / "study", workers=2, monitor=monitor)
    assert study.scans.ok.all()
    assert any("compiles its kernels" in note for note in monitor.notes)
