"""The default method's sources of evidence, and the row of values that they give each candidate concept.

Models store gates by the position of these columns, so a change to them needs a new model format.
"""

from typing import NamedTuple

import numpy as np

from bnspark.indexer.lexicon import Lexicon
from bnspark.indexer.tables import Table

ONE = 0  # always 1
LENGTH = 1  # of the document

# A label stands in the text as a phrase.
MATCHED = 2
COUNT = 3  # of its matches, each weighted by its quality
RELATIVE_COUNT = 4  # "relative" is always to the document's best
EARLY_COUNT = 5  # each weighted by how early it stands
DENSITY = 6
EARLY = 7  # the first match is among the opening words
FIRST_PLACE = 8  # the share of the text that follows it
SPREAD = 9  # the share between the first and the last
# The best of those matches.
QUALITY = 10
FREE = 11  # it is not inside a longer label or word
PART = 12  # it is part of a compound
PREFERRED = 13
UNQUALIFIED = 14
SHARE = 15  # less than 1 when other concepts have the label too
WORDS = 16
SPECIFICITY = 17
INFLECTED = 18  # the text's words are longer or shorter than the label's
BACKGROUND = 19  # how common the phrase is in the background text

# The labels' words, wherever they stand.
COSINE = 20
RELATIVE_COSINE = 21
COVERAGE = 22  # equation 7, cubed
LEAD_COVERAGE = 23  # the same in the opening words

# The thesaurus's links: evidence from the strongest concepts, and the concept's own place.
FROM_NARROWER = 24
FROM_BROADER = 25
FROM_RELATED = 26
NARROWER_COUNT = 27
RELATED_COUNT = 28
BROADER_COUNT = 29
LABEL_COUNT = 30

# Training documents. An untrained gate reads none of the columns from here on.
DOCUMENTS = 31  # how many have the concept
UNSEEN = 32
RELIABILITY = 33  # of those with the phrase, the share that have the concept
PHRASE_DOCUMENTS = 34
MARGIN = 35  # the learned weights' sum
RELATIVE_MARGIN = 36
BEST_MARGIN = 37
OR_GATE = 38  # equation 13, on tf-idf in place of counts
RELATIVE_OR_GATE = 39
FROM_TOGETHER = 40  # from strong concepts that are often assigned with it
BEST_TOGETHER = 41
STRENGTH = 42  # a rough first guess from matches and margin, which picks the strong concepts
DEPTH = 43  # how many subjects documents with these words tend to have

WIDTH = 44


class Learned(NamedTuple):
    feature_keys: np.ndarray
    idf: np.ndarray
    wariness: np.ndarray  # one value: a document's features are scaled by its known share to this power
    arcs: Table  # features to concepts: learned weights
    or_gate: np.ndarray  # per arc: -log(1 - w(T,T_C))
    depth: np.ndarray  # per feature: the log of its documents' subjects, over the usual number
    reliability: np.ndarray  # per sense
    phrase_documents: np.ndarray  # per phrase
    documents: np.ndarray  # per concept
    together: Table  # concepts to concepts: the share of the first one's documents that have the second


class Sources(NamedTuple):
    lexicon: Lexicon
    neighbours: Table  # concepts to the concepts that they pass evidence to
    relations: np.ndarray  # per link: which of the three FROM_ columns it adds to
    link_counts: np.ndarray  # per concept, the four columns from NARROWER_COUNT on
    background: np.ndarray  # per phrase
    learned: Learned
