"""A reading's ranker and thresholds as a model stores them."""

import numpy as np

from hiergraph.arrays import CheckedArrays
from hiergraph.inference.assigned import ASSIGNED_FEATURES
from hiergraph.inference.context import CONTEXT_FEATURES
from hiergraph.inference.postprocessor import MIXED_FEATURE, PRIOR_FEATURE, Calibration, Mixture
from hiergraph.inference.ranker import Ranker
from hiergraph.inference.thresholds import CUTS, PrecisionCurve, Thresholds
from hiergraph.scoring.query import Task
from hiergraph.scoring.reading import Reading
from hiergraph.scoring.scorer import Scorer
from hiergraph.storage.contents import Json, checked_number


def encode_calibration(calibration: Calibration) -> Json:
    """Its entry in the manifest. The ranker's weights go among the arrays."""
    return {
        "features": list(calibration.ranker.features) if calibration.ranker else [],
        "thresholds": {str(task): _encode_thresholds(each) for task, each in calibration.thresholds.items()},
        "mixture": calibration.mixture,
    }


def decode_calibration(entry: Json, arrays: CheckedArrays, scorer: Scorer, reading: Reading) -> Calibration:
    """A reading's calibration, from its entry in the manifest and its arrays."""
    given = {*scorer.feature_names, *CONTEXT_FEATURES}
    if reading is Reading.ASSIGNED:
        given.update(ASSIGNED_FEATURES)
    mixture = None
    if entry.get("mixture") and PRIOR_FEATURE in given:
        own, prior = entry["mixture"]
        mixture = Mixture(own=checked_number(own, 0, 1), prior=checked_number(prior, 0, 1))
        given.add(MIXED_FEATURE)
    if unknown := set(entry["features"]) - given:
        raise ValueError(f"its ranker reads {min(unknown)}, which the model does not give")
    return Calibration(
        ranker=Ranker.from_arrays(entry["features"], arrays.group("ranker")) if entry["features"] else None,
        thresholds={
            Task.parse(task, scorer.taxonomy): _decode_thresholds(each) for task, each in entry["thresholds"].items()
        },
        mixture=mixture,
    )


def _encode_thresholds(thresholds: Thresholds) -> Json:
    curves = {"all_labels": thresholds.all_labels, "specific_labels": thresholds.specific_labels}
    return {
        "common": thresholds.common,
        "rare": thresholds.rare,
        "slope": thresholds.slope,
        "shift": thresholds.shift,
        "support": thresholds.support,
        **{
            key: {"true_positives": each.true_positives, "predicted": each.predicted}
            for key, each in curves.items()
            if each
        },
    }


def _decode_thresholds(entry: Json) -> Thresholds:
    def curve(key: str) -> PrecisionCurve:
        true_positives, predicted = np.array([entry[key]["true_positives"], entry[key]["predicted"]], np.int64)
        if predicted.shape != CUTS.shape or not ((true_positives >= 0) & (true_positives <= predicted)).all():
            raise ValueError(f"the counts of {key} are wrong")
        return PrecisionCurve(true_positives.tolist(), predicted.tolist())

    return Thresholds(
        common=checked_number(entry["common"], 0, 1),
        rare=checked_number(entry["rare"], 0, 1),
        slope=checked_number(entry["slope"], 0.1, 10),
        shift=checked_number(entry["shift"], -10, 10),
        support=int(checked_number(entry["support"], 1)),
        all_labels=curve("all_labels"),
        specific_labels=curve("specific_labels"),
    )
