"""The multinet's jobs: train, classify, and show a tree."""

import os

import pyarrow as pa

from bnspark.batch.options import RunOptions
from bnspark.batch.run import Run
from bnspark.corpus.open import Corpus
from bnspark.corpus.records import document_batch
from bnspark.errors import UsageError
from bnspark.multinet.model import Multinet
from bnspark.multinet.options import ClassifyOptions, MultinetOptions, ShowOptions
from bnspark.multinet.picture import PICTURE_FORMATS, draw, edges_around, pieces, strongest_edges, text_lines
from bnspark.multinet.training import train_multinet
from bnspark.store.destination import Destination
from bnspark.store.files import write_file
from bnspark.text.analyzer import Analyzer


def train(run: Run, analyzer: Analyzer, corpus: Corpus, options: MultinetOptions) -> None:
    documents = run.read(corpus)
    with run.reading("training"):
        model = train_multinet(analyzer, documents, options)
    read, rejected = run.records()
    categories = model.categories.append_column("seconds", pa.array(model.tree_seconds)).to_pylist()
    run.counts |= {
        "without_label": read - rejected - sum(category["documents"] for category in categories),
        "categories": len(categories),
        "terms": len(model.terms),
        "dep_calls": sum(category["dep_calls"] for category in categories),
        "trees": categories,
    }
    run.settings["model_fingerprint"] = model.fingerprint
    run.write_model(model.stored)


def classify(run: Run, model: Multinet, corpus: Corpus, options: ClassifyOptions) -> None:
    run.settings["model_fingerprint"] = model.fingerprint
    run.notes += corpus.id_notes()
    classifier = model.classifier(options)
    classifier.classify(document_batch(["a"]))  # compiles the kernels, if need be, once for all workers here
    shared = run.engine.share(classifier)
    rows = run.counted(run.read(corpus), lambda documents: shared().classify(documents))
    run.write(rows, classifier.schema, "Classifying")


def show(location: str, category: str, options: ShowOptions) -> list[str]:
    """Write the picture and the table of edges, where they are asked for. Gives the picture as text."""
    picture = options.picture
    kind = os.path.splitext(picture or "")[1][1:].lower()
    if picture:
        if kind not in PICTURE_FORMATS:
            raise UsageError(f"{picture}: a picture's name must end in .{', .'.join(PICTURE_FORMATS)}.")
        Destination(picture, None, options.overwrite).check()
    model = Multinet.load(location)
    edges = model.edges(category)
    if options.around:
        shown = edges_around(edges, options.top, model.analyzer, options.around)
        title = f"{category}: {len(shown):,} of {len(edges):,} edges, around {options.around}"
    else:
        shown = strongest_edges(edges, options.top, model.analyzer)
        title = f"{category}: the strongest {len(shown):,} of {len(edges):,} edges"
    if options.out:
        settings, run_options = {"category": category}, RunOptions(overwrite=options.overwrite)
        with Run("multinet show", options.out, [location], run_options, settings) as run:
            run.write(run.engine.distribute(edges.to_batches()), edges.schema)
    if picture:
        write_file(picture, draw(title, pieces(shown), kind))
    return text_lines(title, pieces(shown))
