"""Compile labels into what the default method looks up: phrases, and weighted terms for partial matches."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import group_offsets, numbers, rows_of
from bnspark.hashing import key_table
from bnspark.indexer.compounds import split_compounds
from bnspark.indexer.labels import LabelTerms
from bnspark.indexer.phrases import ACRONYM, CAPITALISED, LITERAL, MAX_WORDS, PLAIN, Phrases, label_keys
from bnspark.indexer.tables import Table, scaled, sparse, strongest, unit_rows
from bnspark.matrices import inverse_frequencies, with_values
from bnspark.text.analyzer import Analyzer
from bnspark.text.tokens import Tokens
from bnspark.text.words import CAPITALS, INITIAL, STOP, UNSPACED
from bnspark.thesaurus.model import PREFERRED

_QUALIFIER = r"\s+[(\[<][^()\[\]<>]*[)\]>](\s|$)"
_INVERTED = r"^([^,]+), ([^,]+)$"
# These bound the work that one word can cause, however many concepts share it.
_CONCEPTS_PER_PHRASE = 24
_CONCEPTS_PER_TERM = 48
_LABELS_PER_CONCEPT = 12
_PART_WEIGHT = 0.5


class Senses(NamedTuple):
    """What each phrase may mean. Phrase i has senses offsets[i] to offsets[i + 1]."""

    offsets: np.ndarray
    concepts: np.ndarray
    labels: np.ndarray
    shares: np.ndarray  # the sense's part of its phrase: they add up to 1
    preferred: np.ndarray
    unqualified: np.ndarray  # the label matches only without its bracketed qualifier
    names: np.ndarray  # it starts with a capital, in a thesaurus whose labels often do not
    lengths: np.ndarray  # of the label, in bytes
    specificity: np.ndarray  # the summed idf of its terms


class Lexicon(NamedTuple):
    phrases: Phrases
    senses: Senses
    idf: np.ndarray  # of each term, over concepts
    term_concepts: Table  # unit tf-idf vectors of concepts, for the cosine
    concept_labels: np.ndarray  # offsets into label_terms
    label_terms: Table  # w(T,D), for equation 7
    label_numbers: np.ndarray  # of the rows of label_terms


class _Forms(NamedTuple):
    """Each label as written, then without its qualifier, then with an inversion undone."""

    text: pa.Array
    labels: np.ndarray
    unqualified: np.ndarray


def _forms(written: pa.Array) -> _Forms:
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(written, _QUALIFIER, " "))
    qualified = numbers(pc.match_substring_regex(written, _QUALIFIER))
    inverted = numbers(pc.match_substring_regex(bare, _INVERTED))
    turned = pc.replace_substring_regex(bare.filter(inverted), _INVERTED, r"\2 \1")
    labels = np.concatenate([np.arange(len(written)), np.flatnonzero(qualified), np.flatnonzero(inverted)])
    unqualified = qualified[labels] & (np.arange(len(labels)) >= len(written))
    return _Forms(pa.concat_arrays([written, bare.filter(qualified), turned]), labels, unqualified)


def _styles(forms: _Forms, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """How each form is to be matched, and whether the order of its words is fixed."""
    rows, words = rows_of(tokens.offsets), np.diff(tokens.offsets)

    def having(kept: np.ndarray) -> np.ndarray:
        return np.bincount(rows[kept], minlength=len(words))

    stop, capitals = tokens.flags & STOP != 0, tokens.flags & CAPITALS != 0
    if np.count_nonzero(having(capitals) == words) > max(len(words) * 0.8, 20):  # a thesaurus all in capitals
        capitals = np.zeros_like(capitals)
    position = np.arange(len(rows)) - tokens.offsets[rows]
    last = position == words[rows] - 1
    styles = np.full(len(words), PLAIN, np.uint8)
    # A stop word belongs to the label in "vitamin A" and "Down syndrome", but not in "regions of Denmark".
    styles[having(stop & (capitals | last | (position == 0))) > 0] = LITERAL
    styles[(having(stop) == words) & (having(last & (tokens.flags & INITIAL != 0)) > 0)] = CAPITALISED
    # An acronym with a digit, or without a vowel, cannot be taken for a word.
    unmistakable = numbers(pc.match_substring_regex(forms.text, r"\d|[+#&]|^[B-DF-HJ-NP-TV-XZ]{3,}$"))
    styles[(words == 1) & (having(capitals) == 1) & ~unmistakable] = ACRONYM
    return styles, (styles != PLAIN) | (having(tokens.flags & UNSPACED != 0) > 0)


def _phrase_terms(tokens: Tokens, styles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each term, the lengths of the plain and the literal phrases that have it, and if it is a word."""
    rows = rows_of(tokens.offsets)
    plain = (styles[rows] == PLAIN) & (tokens.flags & STOP == 0)
    literal = (styles[rows] == LITERAL) | (styles[rows] == CAPITALISED)
    lengths = np.zeros((2, len(tokens.terms)), np.uint32)
    for mask, counted in zip(lengths, (plain, literal), strict=True):
        words = np.bincount(rows[counted], minlength=len(styles))[rows[counted]]
        np.bitwise_or.at(
            mask, tokens.term[counted], np.where(words <= MAX_WORDS, 1 << (words - 1), 0).astype(np.uint32)
        )
    ordinary = np.bincount(tokens.term[tokens.flags & CAPITALS == 0], minlength=len(tokens.terms)) > 0
    return lengths[0], lengths[1], ordinary


def _senses(
    labels: pa.Table, forms: _Forms, keys: np.ndarray, form: np.ndarray, specificity: np.ndarray
) -> tuple[np.ndarray, Senses]:
    """The distinct keys and their senses, from each key and the form that it came from."""
    label = forms.labels[form]
    concept, preferred = numbers(labels["concept"])[label], numbers(labels["kind"])[label] == PREFERRED
    weight = np.where(preferred, 1, 0.7) * np.where(forms.unqualified[form], 0.3, 1)
    order = np.lexsort((-weight, concept, keys))
    order = order[np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(concept[order]) != 0)][: len(order)]]
    phrase_keys, phrase = np.unique(keys[order], return_inverse=True)
    shares = weight[order] / np.bincount(phrase, weight[order])[phrase]
    by_share = np.lexsort((-shares, phrase))
    rank = np.arange(len(order)) - group_offsets(phrase, len(phrase_keys))[phrase[by_share]]
    kept = by_share[rank < _CONCEPTS_PER_PHRASE]
    chosen, capital = order[kept], numbers(pc.match_substring_regex(forms.text, r"^\p{Lu}\p{Ll}"))
    return phrase_keys, Senses(
        offsets=group_offsets(phrase[kept], len(phrase_keys)).astype(np.uint64),
        concepts=concept[chosen].astype(np.uint32),
        labels=label[chosen].astype(np.int32),
        shares=shares[kept].astype(np.float32),
        preferred=preferred[chosen].astype(np.uint8),
        unqualified=forms.unqualified[form[chosen]].astype(np.uint8),
        names=(capital[form[chosen]] & (capital.mean() < 0.8)).astype(np.uint8),
        lengths=numbers(pc.binary_length(forms.text), np.int32)[form[chosen]],
        specificity=specificity[form[chosen]].astype(np.float32),
    )


def compile_lexicon(labels: pa.Table, concept_count: int, analyzer: Analyzer) -> Lexicon:
    forms = _forms(labels["text"].combine_chunks())
    tokens = analyzer.analyze(forms.text)
    styles, fixed_order = _styles(forms, tokens)
    rows, term_count = rows_of(tokens.offsets), len(tokens.terms)
    phrases = Phrases(tokens.keys, *_phrase_terms(tokens, styles), np.zeros(0, np.uint64))

    # Acronyms and a label's own stop words count as one further term, which no document has.
    stop = tokens.flags & STOP != 0
    counted = (rows < len(labels)) & (~stop | (styles[rows] != PLAIN))
    terms = np.where(stop | (styles[rows] == ACRONYM), term_count, tokens.term)
    label_terms = LabelTerms.of(labels, rows[counted], terms[counted], term_count + 1, concept_count)
    vectors = label_terms.by_concept()
    parts = split_compounds(tokens.terms, key_table(tokens.keys), phrases.plain_lengths)
    whole, column = np.nonzero(parts >= 0)
    vectors = vectors + vectors @ sparse(
        whole, parts[whole, column], _PART_WEIGHT, (term_count + 1, term_count + 1)
    )
    idf = inverse_frequencies(np.bincount(vectors.indices, minlength=term_count + 1), concept_count)
    idf[-1] = idf.max()
    vectors = unit_rows(scaled(with_values(vectors, np.log1p(vectors.data)), by_column=idf))

    specificity = np.bincount(rows[~stop], idf[tokens.term[~stop]] / idf[-1], len(styles))
    phrase_keys, senses = _senses(labels, forms, *label_keys(tokens, styles, fixed_order), specificity)
    return Lexicon(
        phrases._replace(keys=phrase_keys),
        senses,
        idf[:-1],
        Table.of(strongest(vectors.T.tocsr()[:-1], _CONCEPTS_PER_TERM)),
        *_coverage(label_terms),
    )


def _coverage(label_terms: LabelTerms) -> tuple[np.ndarray, Table, np.ndarray]:
    """Each concept's first labels that differ in their terms."""
    weights = label_terms.weights()
    signature = label_terms.counts @ np.sqrt(np.arange(2, weights.shape[1] + 2) * np.pi)
    order = np.lexsort((signature, label_terms.concepts))
    concepts = label_terms.concepts[order]
    kept = np.sort(order[np.r_[True, (np.diff(concepts) != 0) | (np.diff(signature[order]) != 0)]])
    concepts = label_terms.concepts[kept]
    kept = kept[
        np.arange(len(kept)) - group_offsets(concepts, label_terms.concept_count)[concepts]
        < _LABELS_PER_CONCEPT
    ]
    offsets = group_offsets(label_terms.concepts[kept], label_terms.concept_count).astype(np.uint64)
    return offsets, Table.of(weights[kept]), kept.astype(np.int32)
