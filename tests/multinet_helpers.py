"""Made-up corpora, and the dependence measures worked out densely from their definitions."""

import json

import numpy as np


def dense_dependence(present, measure):
    """DEP of every pair of columns."""
    both = [[(present == a).T.astype(float) @ (present == b) / len(present) for b in (0, 1)] for a in (0, 1)]
    single = [1 - present.mean(axis=0), present.mean(axis=0)]
    with np.errstate(divide="ignore", invalid="ignore"):
        if measure == "mutual-information":
            cells = [(both[a][b], np.outer(single[a], single[b])) for a in (0, 1) for b in (0, 1)]
            return sum(np.nan_to_num(joint * np.log(joint / product)) for joint, product in cells)
        arrow = (both[1][1] / single[1] - both[1][0] / single[0]) ** 2  # (P(x|y) - P(x|not y)) squared
        return np.nan_to_num(arrow + arrow.T if measure == "dep-plus" else arrow * arrow.T)


def awkward_matrix(seed, documents=24, terms=40):
    """Few documents make ties. It has constant terms, twins, opposites and terms that never meet."""
    random = np.random.default_rng(seed)
    present = random.random((documents, terms)) < random.choice([0.04, 0.1, 0.3, 0.6, 0.9], terms)
    present[:, 0], present[:, 1], present[:, 2], present[:, 3] = False, True, present[:, 4], ~present[:, 5]
    present[: documents // 2, 6:14] = present[documents // 2 :, 14:22] = False
    return present[:, random.permutation(terms)]


def texts_of(present):
    return [" ".join(f"w{term}" for term in np.flatnonzero(row)) for row in present]


def corpus(sizes, seed=0, words=12, own=0.3, vocabulary=200):
    """Texts and labels. Each category draws this share of its words from ten of its own."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    common = random.zipf(1.3, (len(labels), words)) % vocabulary
    special = vocabulary + 5 * labels[:, None] + random.integers(10, size=common.shape)
    drawn = np.where(random.random(common.shape) < own, special, common)
    return [" ".join(f"w{word}" for word in row) for row in drawn], [f"c{label:03}" for label in labels]


def write_jsonl(path, **columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_text("".join(json.dumps({"id": str(i), **row}) + "\n" for i, row in enumerate(rows)))
    return path
