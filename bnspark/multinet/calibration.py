"""Turn margins into probabilities, with one factor that is fitted on held-out documents."""

import numpy as np
from scipy.special import softmax

_FOLDS = 5
_ENOUGH = 2000  # held-out documents
# The lower bound keeps the order of the categories when a corpus is too small to show any skill.
_SHARPNESS = (1.0, 64.0)


def held_out_folds(keys: np.ndarray) -> list[np.ndarray]:
    """Masks of documents to hold out in turn, as few as give enough of them. Equal keys stay together."""
    ranks = np.unique(keys, return_inverse=True)[1]
    folds = ranks % max(_FOLDS, len(keys) // (2 * _ENOUGH))
    sizes = np.bincount(folds)
    return [folds == fold for fold in np.flatnonzero(np.cumsum(sizes) - sizes < _ENOUGH)]


def fit_sharpness(margins: np.ndarray, truth: np.ndarray) -> float:
    """The factor under which the softmax of the margins makes the true categories likeliest."""
    margins = np.ascontiguousarray(margins, np.float64)
    # As in Platt's scaling, n cases without an error still leave a doubt of 1 / (n + 2).
    doubt = 1 / (len(truth) + 2)
    wanted = (1 - doubt) * margins[np.arange(len(truth)), truth].sum() + doubt * margins.mean(axis=1).sum()
    low, high = _SHARPNESS
    for _ in range(16):  # the expected margin grows with the factor, and equals the wanted one at the best
        middle = (low * high) ** 0.5
        too_sharp = (softmax(middle * margins, axis=1) * margins).sum() > wanted
        low, high = (low, middle) if too_sharp else (middle, high)
    return low
