"""Timings that need a process of their own, or a peer's environment. Each prints one JSON object."""

import gzip
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse import load_npz


def _seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _rows(folder: str, split: str) -> tuple[list[str], list[str]]:
    with gzip.open(f"{folder}/{split}.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    return [row["text"] for row in rows], [row["label"] for row in rows]


def _rate(classify: Callable[[list[str]], object], seen: list[str], new: list[str]) -> float:
    """Documents for each second of one core, on messages that the process has never read."""
    classify(seen)
    start = time.process_time()
    classify(new)
    return len(new) / (time.process_time() - start)


def svm(folder: str, html: str) -> dict[str, float]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    (seen, labels), (new, truth) = _rows(folder, "train"), _rows(folder, "test")
    if html == "True":
        seen, new = ([re.sub(r"<[^>]*>", " ", page) for page in pages] for pages in (seen, new))
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0)).fit(seen, labels)
    return {"rate": _rate(model.predict, seen, new), "accuracy": model.score(new, truth)}


def classify(folder: str, model: str) -> dict[str, float]:
    from bnspark import Multinet

    return {
        "rate": _rate(
            Multinet.load(model).classify_table, _rows(folder, "train")[0], _rows(folder, "test")[0]
        )
    }


def tree(matrix_file: str, structure: str, measure: str) -> dict[str, float]:
    from bnspark.multinet.etc import call_constant
    from bnspark.multinet.structure import learn_tree

    matrix = load_npz(matrix_file)
    learn_tree(matrix[:5], structure, measure)
    learned = learn_tree(matrix, structure, measure)
    return {
        "seconds": _seconds(
            lambda: learn_tree(matrix, structure, measure), 5 if learned.seconds < 0.5 else 1
        ),
        "variables": learned.variables,
        "p": call_constant(learned.dep_calls, learned.variables),
    }


def deeprob(matrix_file: str) -> dict[str, float]:
    from deeprob.spn.structure import BinaryCLT

    present = load_npz(matrix_file).toarray().astype(np.float32)
    terms = present.shape[1]
    return {"seconds": _seconds(lambda: BinaryCLT(list(range(terms)), 0).fit(present, [[0, 1]] * terms), 2)}


if __name__ == "__main__":
    timers: dict[str, Callable[..., dict[str, float]]] = {
        timer.__name__: timer for timer in (svm, classify, tree, deeprob)
    }
    figures = timers[sys.argv[1]](*sys.argv[2:])
    # Linux's exact high-water mark: sampling would miss the peak of a short run.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps(figures | {"peak_mb": int(peak) * 1024 / 1e6}))
