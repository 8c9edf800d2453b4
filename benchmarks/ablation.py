"""What each source of evidence adds: take it away, fit the gate again, and score held-out documents."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.common import Folders, print_table
from benchmarks.corpora import LANGUAGES, shuffled_training, subjects_of, thesaurus_of
from bnspark.engine import LocalEngine
from bnspark.indexer.arcs import Folds
from bnspark.indexer.evidence import Sources
from bnspark.indexer.examples import training_set
from bnspark.indexer.gated import judge, judge_folds, trained_gate
from bnspark.indexer.gated_scorer import GatedModel, GatedScorer, Gatherer
from bnspark.indexer.labels import distinct_labels
from bnspark.indexer.matcher import Matcher
from bnspark.indexer.sources import CONCEPTS_PER_TERM, compile_sources, learn_sources
from bnspark.indexer.tables import Table
from bnspark.text.analyzer import Analyzer

SETS, HELD_OUT = ("eurlex", "medline", "gnd"), 3000


def _empty(table: Table) -> Table:
    return table._replace(offsets=np.zeros_like(table.offsets))


def _lexicon(sources: Sources, **fields: object) -> Sources:
    return sources._replace(lexicon=sources.lexicon._replace(**fields))


def _learned(sources: Sources, **fields: object) -> Sources:
    return sources._replace(learned=sources.learned._replace(**fields))


REMOVALS: dict[str, Callable[[Sources], Sources]] = {
    "nothing": lambda s: s,
    "labels as phrases": lambda s: _lexicon(
        s, phrases=s.lexicon.phrases._replace(keys=np.zeros(0, np.uint64))
    ),
    "partial matches": lambda s: _lexicon(
        s, term_concepts=_empty(s.lexicon.term_concepts), label_terms=_empty(s.lexicon.label_terms)
    ),
    "the thesaurus's links": lambda s: s._replace(
        neighbours=_empty(s.neighbours), link_counts=s.link_counts * 0
    ),
    "concepts assigned together": lambda s: _learned(s, together=_empty(s.learned.together)),
    "label reliability": lambda s: _learned(
        s, reliability=s.learned.reliability * 0 + 0.3, phrase_documents=s.learned.phrase_documents * 0
    ),
    "the OR gate": lambda s: _learned(s, or_gate=s.learned.or_gate * 0),
    "learned weights": lambda s: _learned(s, arcs=s.learned.arcs._replace(values=s.learned.arcs.values * 0)),
    "both of those": lambda s: _learned(s, arcs=_empty(s.learned.arcs)),
}


def _cells(folders: Folders, name: str) -> Iterator[str]:
    thesaurus, analyzer = thesaurus_of(folders, name), Analyzer.for_language(LANGUAGES[name])
    documents, folds = shuffled_training(folders, name), Folds(3, 0.2)
    tokens, subjects = (
        analyzer.tokens(documents[:HELD_OUT]),
        subjects_of(documents[:HELD_OUT], thesaurus, analyzer),
    )
    sources = compile_sources(thesaurus, distinct_labels(thesaurus, analyzer), analyzer)
    rest = LocalEngine().distribute([documents[HELD_OUT:]])
    with training_set(rest, thesaurus, analyzer, Matcher(sources.lexicon.phrases), bounded=True) as training:
        variants = learn_sources(training, sources.lexicon, CONCEPTS_PER_TERM, folds)
        for remove in REMOVALS.values():
            *held_out, whole = (remove(sources._replace(learned=learned)) for learned in variants)
            gate = trained_gate(
                judge_folds(training, whole, [part.learned for part in held_out], analyzer, folds)
            )
            judged, scorer = judge(Gatherer(whole), tokens, subjects), GatedScorer(GatedModel(whole, gate))
            seconds = []
            for _ in range(5):
                start = time.process_time()
                scorer.score(tokens, np.ones(len(thesaurus), bool), 10)
                seconds.append(time.process_time() - start)
            gain = judged.gains(gate.log_odds(judged.offsets, judged.evidence)).mean()
            yield f"{gain:.3f}, {min(seconds) / HELD_OUT * 1e6:.0f} µs"


def run(folders: Folders) -> None:
    rows = zip(REMOVALS, *(list(_cells(folders, name)) for name in SETS), strict=True)
    print_table("nDCG@10 and scoring time a document", ["Without", *SETS], rows)
