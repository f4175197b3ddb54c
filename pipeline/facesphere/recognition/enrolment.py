"""Storing the templates that `identify` will look for, since it never writes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from facesphere.errors import Damaged
from facesphere.methods import templates
from facesphere.methods.models import lazy_arrays
from facesphere.recognition.matcher import load_matcher
from facesphere.study.layout import TEMPLATES

if TYPE_CHECKING:
    from facesphere.cluster.cluster import Cluster
    from facesphere.study import Draft


FEW_PARTS = 8
"""Embedding this many takes less time than starting a cluster."""


def enrol(draft: Draft, cluster: Cluster) -> None:
    """Give every accepted scan a template under the study's matcher. Nothing is trained."""
    if not draft.scans.ok.any():
        return
    try:
        matcher = load_matcher(draft, None, None)
    except Damaged as error:
        cluster.monitor.say(str(error))
        return
    method, model = matcher.method, matcher.model
    parts = templates.Embedding(draft, method, np.flatnonzero(draft.scans.ok)).parts(model)
    whole = set(filter(draft.exists, parts))
    whole -= draft.health.damaged(draft.files, whole)
    draft.drop(f"{TEMPLATES}/{method.name}", keep=whole)
    if missing := [rows for name, rows in parts.items() if name not in whole]:
        if len(missing) > FEW_PARTS:
            cluster.start(len(missing) * templates.PART_ROWS)
        embedding = templates.Embedding(draft, method, np.concatenate(missing))
        made = cluster.compute("enrol", embedding.graph(lazy_arrays(draft, method))[1])
        draft.add({part.name: part.checksum for part in made})
