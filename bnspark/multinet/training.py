"""Train a multinet: count, choose the dictionary, learn a tree for each category, and weigh them."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import numbers, whole
from bnspark.engine import Dataset
from bnspark.errors import BnsparkError
from bnspark.hashing import key_table, string_keys
from bnspark.matrices import inverse_frequencies
from bnspark.multinet.bags import Bags, Reading
from bnspark.multinet.calibration import table_sharpness
from bnspark.multinet.counts import concept_sizes, count_terms_by_concept, select_dictionary
from bnspark.multinet.examples import Examples
from bnspark.multinet.features import Weighting, Weights
from bnspark.multinet.forest import Forest, learn_trees
from bnspark.multinet.learning import learn_multinet_weights
from bnspark.multinet.model import Multinet
from bnspark.multinet.options import MultinetOptions
from bnspark.multinet.tables import table_weights, with_priors
from bnspark.text.analyzer import Analyzer
from bnspark.text.copies import sample_keys


def labelled_bags(analyzer: Analyzer, documents: Dataset[pa.RecordBatch], reading: Reading) -> Dataset[Bags]:
    """The documents that have a label."""

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Bags]:
        for batch in batches:
            labelled = batch.filter(pc.not_equal(batch["label"], ""))
            if len(labelled):
                yield Bags.of(analyzer.tokens(labelled), reading, labelled["label"])

    return documents.map_partitions(read)


def train_multinet(
    analyzer: Analyzer, documents: Dataset[pa.RecordBatch], options: MultinetOptions | None = None
) -> Multinet:
    """Read the documents once, and leave out those that have no label."""
    options = (options or MultinetOptions()).resolved()
    weighting = Weighting() if options.method == "default" else None
    bags = labelled_bags(analyzer, documents, weighting.reading if weighting else Reading()).cache()
    try:
        return _train(analyzer, bags, options, weighting)
    finally:
        bags.release()


def _train(
    analyzer: Analyzer, bags: Dataset[Bags], options: MultinetOptions, weighting: Weighting | None
) -> Multinet:
    assert options.structure and options.dependence
    sizes = concept_sizes(bags)
    names = whole(sizes["concept"])
    documents, entries = numbers(sizes["documents"]), numbers(sizes["entries"])
    if len(names) < 2:
        found = f"Every label is {names[0].as_py()!r}" if len(names) else "No document has a label"
        raise BnsparkError(f"{found}, and a multinet needs two categories or more. Check the label column.")
    if not entries.any():
        raise BnsparkError("The labelled documents have no words to learn from. Check the text column.")
    terms = select_dictionary(count_terms_by_concept(bags, sizes), options.dictionary_size)
    table, size = bags.engine.share(key_table(string_keys(terms["term"]))), len(terms)
    examples = bags.map(lambda batch: Examples.of(batch, table(), size, names))
    search = (entries, size, options.structure, options.dependence)
    trees = learn_trees(examples, *search)
    forest, weights, sharpness = Forest.of(trees, size), None, 1.0

    def tables_of(some: Dataset[Examples]) -> tuple[Forest, Weights]:
        partial = Forest.of(learn_trees(some, *search), size)
        return partial, with_priors(table_weights(partial, options.smoothing, options.shrinkage), documents)

    if weighting:
        idf = inverse_frequencies(numbers(terms["documents"]), documents.sum())
        weights = learn_multinet_weights(
            examples, (documents, entries), forest, idf, weighting, options.calibrate
        )
    elif options.calibrate:
        sharpness = table_sharpness(examples, int(documents.sum()), tables_of)
    categories = pa.table(
        {
            "label": names,
            "documents": documents,
            "tree_documents": forest.documents,
            "terms": [len(tree.terms) for tree in trees],
            "variables": [tree.variables for tree in trees],
            "dep_calls": [tree.dep_calls for tree in trees],
        }
    )
    seconds = tuple(tree.seconds for tree in trees)
    keys = sample_keys(bags.map(lambda batch: batch.keys))
    return Multinet(
        analyzer, options, categories, terms, forest, weighting, weights, sharpness, keys, seconds
    )
