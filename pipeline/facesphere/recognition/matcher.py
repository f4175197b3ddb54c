"""The best method that a study or a saved model offers, ready to score scans."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from facesphere.cluster.compiling import compile_kernels
from facesphere.errors import FacesphereError
from facesphere.extraction import scans
from facesphere.methods.matchers import MATCHERS, SURFACE
from facesphere.methods.method import Method, Model
from facesphere.methods.models import Models
from facesphere.methods.recipe import make_recipe
from facesphere.recognition.given import Files, located
from facesphere.settings import Settings, SettingsLike, resolve
from facesphere.study import Address, Snapshot
from facesphere.threads import one_native_thread
from facesphere_tasks.maps.grid import RangeImage
from facesphere_tasks.matching.decisions import Pairs, Rates, compare

FEWEST_TRAINED = 8
"""Trained on fewer people than this, `fused` is no better than `surface`."""
TOO_LITTLE = "too little to go on: too little of the face is seen, or it is too noisy or too smooth"


@dataclass(frozen=True)
class Matcher:
    method: Method
    model: Model
    settings: Settings
    rates: Rates
    familiar: frozenset[str] = frozenset()
    """The fingerprints of the scans that it was trained or calibrated on."""
    study: Snapshot | None = None
    """Whose scans may be given by the paths that it shows."""

    def image(self, files: Files) -> tuple[RangeImage, list[str]]:
        """With the notes on its files. Raises `Refusal`, or `OSError` if none can be read."""
        files, settings = located(files, self.settings, self.study)
        capture = scans.read_capture(files, **settings.source.reader_options())
        compile_kernels("alignment", "matching")
        face, notes, _ = scans.align_capture(capture, settings.scan)
        return face.image, notes

    def template(self, image: RangeImage) -> np.ndarray:
        """(1, T)."""
        with one_native_thread():
            return self.method.embed(
                {"depth": image.depth[None], "seen": image.seen[None]}, self.model
            )

    def compare(self, first: np.ndarray, second: np.ndarray) -> Pairs:
        with one_native_thread():
            return compare(first, second)

    @property
    def calibrated_on(self) -> str:
        people = self.rates.people
        return f"{people} test people and simulated faces" if people else "simulated faces"


def load_matcher(study: Snapshot | None, model: Address | None, changes: SettingsLike) -> Matcher:
    """`fused` where it is trained and calibrated, else `surface`.

    A model or a calibration of another version is passed over.
    """
    if study and not study.scans.ok.any():
        raise FacesphereError(f"{study.address} holds no accepted scan.")
    models = Models.at(model) if model else Models(study) if study else None
    settings = resolve(changes)
    built_in = Matcher(SURFACE, {}, settings, Rates(), study=study)
    if models is None:
        return built_in
    keys = make_recipe(settings).keys
    for method in MATCHERS:
        saved = models.load(method, keys)
        if not saved or not saved.record["rates"]:
            continue
        rates = Rates.from_json(saved.record["rates"])
        trained = len(saved.record["trained_on"]["subjects"]) >= FEWEST_TRAINED
        if not method.train or (trained and rates.study):
            used = (saved.record[part]["fingerprints"] for part in ("trained_on", "rates"))
            return Matcher(method, saved.arrays, settings, rates, frozenset().union(*used), study)
    return built_in


def check_far(far: float) -> None:
    if isinstance(far, str) or not 0 < far < 1:
        raise FacesphereError(f"far is a rate between 0 and 1, such as 0.001, not {far!r}.")


def one_in(rate: float) -> str:
    """A rate in words, to two figures."""
    if rate > 0.5:
        return "more than half"
    return "under 1 in a billion" if rate < 1e-9 else f"1 in {float(f'{1 / rate:.2g}'):,.10g}"
