"""`check`: reading every byte of a study, and repairing what can be repaired."""

from __future__ import annotations

from typing import Unpack

from facesphere.api.request import Options, check_request
from facesphere.api.views import Study
from facesphere.errors import Damaged
from facesphere.extraction.inventory import some_of
from facesphere.extraction.update import update_features
from facesphere.recognition.enrolment import enrol
from facesphere.report.staleness import mark_pages
from facesphere.study import Address, editing
from facesphere.study.layout import EXTRACTED, TEMPLATES
from facesphere.words import count


def check(study: Address, **options: Unpack[Options]) -> Study:
    """Hold every file of a study to its checksum, and repair features, tables and templates.

    Raises if damage remains.
    """
    request = check_request(study, options, None, None, False)
    with editing(study) as draft, request.cluster:
        draft.check_finished()
        draft.health.reads_all = True
        before, made = draft.revision, draft.files.checksums.keys() - {*draft.names(*EXTRACTED)}
        damaged = draft.health.damaged(draft.published, made)
        if templates := damaged & {*draft.names(TEMPLATES)}:
            request.monitor.say(
                f"Missing or damaged, and to be repaired: {some_of(draft, templates)}"
            )
            draft.drop(*templates)
        update_features(draft, None, request.recipe, request.cluster, request.batch_size)
        enrol(draft, request.cluster)
        if draft.revision != before:
            mark_pages(draft)
    if left := damaged - templates:
        raise Damaged(
            f"Missing or damaged: {some_of(draft, left)}. The features are whole. Run the command "
            "that made these again: `facesphere evaluate` for models, scores, results and reports."
        )
    request.monitor.say(f"The study is whole: {count(len(draft.files.checksums), 'file')} checked.")
    return Study(study)
