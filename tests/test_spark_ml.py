"""The pyspark.ml stages. They run the paper's methods, and the manual's examples run the defaults."""

import json
import sys

import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import SQLTransformer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder, TrainValidationSplit

from bnspark import BnsparkError, Indexer, Multinet
from bnspark.corpus.records import BATCH_BYTES, BATCH_ROWS
from bnspark.evaluation.results import keyed
from bnspark.indexer.options import SuggestOptions, TrainOptions
from bnspark.multinet.options import ClassifyOptions, MultinetOptions
from bnspark.spark.ml import (
    CategoryEvaluator,
    MultinetClassifier,
    MultinetModel,
    SubjectEvaluator,
    SubjectIndexer,
    SubjectIndexerModel,
    frames,
)

PAPER = {"language": "en", "method": "paper"}
COLUMNS = "id string, text string, subjects array<string>, label string"


@pytest.fixture(scope="module")
def rows(example):
    return [json.loads(line) for line in (example / "train.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def table(rows):
    return pa.Table.from_pylist(rows)


@pytest.fixture(scope="module")
def frame(spark, table):
    return spark.createDataFrame(table, COLUMNS).coalesce(1)


@pytest.fixture(scope="module")
def thesaurus(example):
    return example / "thesaurus.ttl"


@pytest.fixture(scope="module")
def indexer(thesaurus, table):
    return Indexer.train(thesaurus, table["text"].to_pylist(), table["subjects"].to_pylist(), **PAPER)


@pytest.fixture(scope="module")
def multinet(table):
    return Multinet.train(table["text"].to_pylist(), table["label"].to_pylist(), **PAPER)


def by_id(frame):
    return frame.toArrow().sort_by("id")


@pytest.mark.parametrize("partitions", [1, 7])
def test_the_indexer_stages_equal_the_in_process_indexer(frame, table, thesaurus, indexer, partitions):
    frame = frame.repartition(partitions)
    model = SubjectIndexer(thesaurus=thesaurus, **PAPER, limit=3, explain=True).fit(frame)
    assert model.indexer.fingerprint == indexer.fingerprint
    found, expected = (
        by_id(model.transform(frame)),
        indexer.suggest_table(table["text"].to_pylist(), limit=3, explain=True),
    )
    assert found.column_names == [*frame.columns, "results", "confidence"]
    assert found.select(["results", "confidence"]).to_pydict() == expected.drop(["document_id"]).to_pydict()


@pytest.mark.parametrize("partitions", [1, 7])
def test_the_multinet_stages_equal_the_in_process_multinet(frame, table, multinet, partitions):
    frame = frame.repartition(partitions)
    model = MultinetClassifier(**PAPER, alternatives=1, explain=True).fit(frame)
    assert model.multinet.fingerprint == multinet.fingerprint
    found = by_id(model.transform(frame)).drop(frame.columns).rename_columns({"prediction": "label"})
    assert found.to_pylist() == multinet.classify(table["text"].to_pylist(), alternatives=1, explain=True)


def test_an_indexer_compiles_without_subjects(frame, thesaurus):
    model = SubjectIndexer(thesaurus=thesaurus, subjectsCol=None, **PAPER).fit(frame.select("id"))
    assert model.indexer.fingerprint == Indexer.compile(thesaurus, **PAPER).fingerprint


def test_other_columns_of_any_type_are_kept(spark, indexer):
    odd = spark.range(3, numPartitions=1).selectExpr(
        *(
            "id",
            "'floods' as TEXT",
            "id as `a.b`",
            "1 as twice",
            "2 as twice",
            "null as void",
            "array() as empty",
        ),
        *("interval 14 months as months", "array(make_interval(1, 2, 0, 3, 4, 5, 6.5)) as spans"),
        *("named_struct('a', 1, 'a', id) as same", "map(id, array(1.50)) as prices", "x'00ff' as bytes"),
        *("timestamp'1582-10-10 01:02:03.000004' as time", "parse_json('[1]') as variant"),
    )
    odd = VectorAssembler(inputCols=["id"], outputCol="vector").transform(odd)
    kept = SubjectIndexerModel(indexer).transform(odd).drop("results", "confidence")
    assert kept.dtypes == odd.dtypes
    assert kept.schema["vector"].metadata == odd.schema["vector"].metadata != {}

    def spelled(frame):
        names = [f"c{place}" for place in range(len(frame.columns))]
        return frame.toDF(*names).selectExpr(*(f"string({name})" for name in names))

    assert_df_equality(spelled(kept), spelled(odd), ignore_nullable=True)


def test_missing_broken_and_foreign_texts(spark, indexer, multinet):
    texts = spark.sql(
        "values (1, null, 'en'), (2, 'floods', 'eng'), (3, 'floods ' || string(x'ff'), ''), (4, 'flu', 'fi')"
    ).toDF("id", "text", "language")
    both = PipelineModel([SubjectIndexerModel(indexer, languageCol="language"), MultinetModel(multinet)])
    missing, plain, broken, foreign = by_id(both.transform(texts.coalesce(1)).drop("text")).to_pylist()
    assert (missing["results"], missing["confidence"], missing["prediction"]) == ([], 0, None)
    assert plain["results"] == broken["results"] == indexer.suggest(["floods"])[0] != []
    assert plain["prediction"] == broken["prediction"] == multinet.classify(["floods"])[0]["label"]
    assert foreign["results"] == []
    assert both.transform(texts.limit(0)).collect() == []


def test_batches_are_joined_and_cut():
    def sizes(text, batches, rows):
        joined = frames._joined([pa.record_batch({"text": [text] * rows})] * batches)
        return [len(documents) for batch in joined for documents in frames._documents(batch, {"texts": 0})]

    assert sizes("a", 100, 3) == [300]
    many, long = sizes("a", 1, 5 * BATCH_ROWS), sizes("a" * (BATCH_BYTES // 4), 1, 20)
    assert (sum(many), max(many), sum(long), max(long)) == (5 * BATCH_ROWS, BATCH_ROWS, 20, 4)


def test_rows_keep_their_results_when_a_batch_is_cut(spark, multinet):
    words = ["floods", "vaccines", "wheat"]
    rows = spark.range(6, numPartitions=1).selectExpr(
        "id", f"rpad(array{tuple(words)}[int(id % 3)], {BATCH_BYTES // 3}) as text"
    )
    found = by_id(MultinetModel(multinet).transform(rows).drop("text"))["prediction"].to_pylist()
    assert found == 2 * [row["label"] for row in multinet.classify(words)]
    assert len(set(found)) == 3


def test_a_saved_pipeline_loads_and_holds_model_folders(frame, indexer, multinet, run_cli, example, tmp_path):
    stages = [
        SubjectIndexerModel(indexer, limit=2),
        SQLTransformer(statement="select * from __THIS__"),
        MultinetModel(multinet),
    ]
    saved = tmp_path / "saved pipeline"
    PipelineModel(stages).save(str(saved))
    loaded = PipelineModel.load(str(saved))
    assert [stage.uid for stage in loaded.stages] == [stage.uid for stage in stages]
    assert_df_equality(loaded.transform(frame), PipelineModel(stages).transform(frame))
    first, last = sorted(saved.glob("stages/*/model"))
    run_cli("index", first, example / "new.jsonl", "--out", tmp_path / "subjects.jsonl")
    assert len((tmp_path / "subjects.jsonl").read_text().splitlines()) == 6
    assert Multinet.load(last).fingerprint == multinet.fingerprint


def test_a_stage_opens_the_command_lines_model(spark, run_cli, example, multinet, tmp_path):
    folder = tmp_path / "model"
    run_cli(
        "multinet", "train", example / "train.jsonl", "--language", "en", "--method", "paper", "--out", folder
    )
    model = MultinetModel.load(folder)
    assert model.multinet.fingerprint == multinet.fingerprint
    with pytest.raises(BnsparkError, match=f"^{folder} is a model of the kind 'multinet'"):
        SubjectIndexerModel.load(folder)
    with pytest.raises(BnsparkError, match="exists already"):
        model.save(folder)
    with pytest.raises(BnsparkError, match="holds no saved MultinetModel and no model"):
        MultinetModel.load(tmp_path / "absent")


def test_a_model_goes_where_spark_puts_the_metadata(spark, multinet, tmp_path):
    settings = {
        "fs.defaultFS": "viewfs://library/",
        "fs.viewfs.mounttable.library.link./shelf": tmp_path.as_uri(),
    }
    for name, value in settings.items():
        spark.conf.set(name, value)
    try:
        MultinetModel(multinet).save("/shelf/stage")
        assert MultinetModel.load("/shelf/stage").multinet.labels == multinet.labels
    finally:
        for name in settings:
            spark.conf.unset(name)
    assert Multinet.load(tmp_path / "stage/model").fingerprint == multinet.fingerprint


def test_an_unfitted_stage_is_saved_with_a_format_version(spark, thesaurus, tmp_path):
    stage = SubjectIndexer(thesaurus=thesaurus, subjectsCol=None, threshold="auto", exclude="urn:a", **PAPER)
    stage.write().overwrite().save(tmp_path)
    loaded = SubjectIndexer.load(tmp_path)
    assert loaded.explainParams() == stage.explainParams()
    with pytest.raises(
        BnsparkError, match=r"holds a bnspark\.spark\.ml\.SubjectIndexer, not a MultinetModel"
    ):
        MultinetModel.load(tmp_path)
    (part,) = tmp_path.glob("metadata/part-*")
    part.rename(part.with_name("edited")).write_text(
        json.dumps(json.loads(part.with_name("edited").read_text()) | {"bnsparkFormat": 2})
    )
    with pytest.raises(BnsparkError, match="upgrade bnspark"):
        SubjectIndexer.load(tmp_path)


@pytest.mark.parametrize(
    ("stage", "options"),
    [
        (SubjectIndexer, TrainOptions),
        (SubjectIndexer, SuggestOptions),
        (MultinetClassifier, MultinetOptions),
        (MultinetClassifier, ClassifyOptions),
    ],
)
def test_every_option_is_a_param_with_the_same_default(stage, options):
    names = {param.name.lower() for param in stage().params}
    assert {name.replace("_", "") for name in vars(options())} <= names
    assert stage()._options(options) == options()


def test_copies_and_param_maps(frame, thesaurus):
    stage = SubjectIndexer(thesaurus=thesaurus, subjectsCol=None, **PAPER).setLimit(4)
    assert (stage.copy({stage.limit: 2}).getLimit(), stage.getLimit()) == (2, 4)
    maps = [{stage.limit: 1}, {stage.method: "vsm"}, {stage.limit: 2}]
    first, other, second = stage.fit(frame, maps)
    assert (first.getLimit(), other.getLimit(), second.getLimit()) == (1, 4, 2)
    assert first.indexer is second.indexer
    assert (first.indexer.method, other.indexer.method) == ("paper", "vsm")
    renamed = first.transform(frame, {stage.resultsCol: "found", first.confidenceCol: ""})
    assert renamed.columns == [*frame.columns, "found"]
    second.transform(frame)
    assert first._broadcasts is second._broadcasts
    assert len(first._broadcasts) == 1


def test_evaluators_give_the_command_lines_measures(
    spark, run_cli, example, thesaurus, indexer, multinet, tmp_path
):
    def measures(model, *command):
        model.save(folder := tmp_path / command[0])
        run_cli(*command, folder, example / "new.jsonl", "--metrics-file", file := f"{folder}.json")
        with open(file) as metrics:
            return json.load(metrics)

    new = spark.read.json(str(example / "new.jsonl"), COLUMNS)
    suggested = SubjectIndexerModel(indexer).transform(new)
    found = keyed(SubjectEvaluator(thesaurus=thesaurus, language="en").measures(suggested))
    expected = measures(indexer, "evaluate")
    for name in ("F1@5", "NDCG", "F1_score_subj_avg", "Hierarchical_F1", "False_positives"):
        assert found[name] == expected[name] > 0
    found = keyed(CategoryEvaluator().measures(MultinetModel(multinet).transform(new)))
    assert found.items() <= measures(multinet, "multinet", "evaluate").items()


def test_numbers_serve_as_labels(spark):
    rows = spark.sql("values (1d, '1', .9), (2d, '1', .6), (2d, null, null), (null, '2', .7)")
    assert CategoryEvaluator().evaluate(rows.toDF("label", "prediction", "probability").coalesce(1)) == 0.5


def test_cross_validation_finds_the_better_threshold(frame, thesaurus):
    stage = SubjectIndexer(thesaurus=thesaurus, subjectsCol=None, **PAPER)
    search = CrossValidator(
        estimator=stage,
        estimatorParamMaps=ParamGridBuilder().addGrid(stage.threshold, [1.0, 0.1]).build(),
        evaluator=SubjectEvaluator(thesaurus=thesaurus, language="en", metricName="F1_score_doc_avg"),
        numFolds=2,
        parallelism=2,
        seed=0,
    ).fit(frame)
    assert search.avgMetrics[0] < search.avgMetrics[1]
    assert search.bestModel.getThreshold() == 0.1


def test_a_pipeline_is_tuned_and_leaves_the_session_as_it_was(spark, frame):
    def surroundings():
        workers = spark.sparkContext.parallelize(range(4), 4).map(lambda _: pa.cpu_count())
        description = spark.sparkContext.getLocalProperty("spark.job.description")
        cached = len(spark.sparkContext._jsc.getPersistentRDDs())
        return (
            spark.conf.getAll,
            description,
            cached,
            pa.cpu_count(),
            set(workers.collect()),
            sys.meta_path[0],
        )

    spark.sparkContext.setJobDescription("the caller's")
    before, stage = surroundings(), MultinetClassifier(**PAPER)
    search = TrainValidationSplit(
        estimator=Pipeline(stages=[stage]),
        estimatorParamMaps=ParamGridBuilder().addGrid(stage.dictionarySize, ["all"]).build(),
        evaluator=CategoryEvaluator(),
        seed=0,
    )
    assert search.fit(frame).bestModel.stages[0].multinet.options.dictionary_size is None
    assert surroundings() == before


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"textCol": "title"}, "textCol is 'title', and the DataFrame has no column of that name: id, text"),
        ({"textCol": "subjects"}, "which holds array<string>. It must hold strings"),
        ({"labelCol": "subjects"}, "labelCol is 'subjects', which holds array<string>"),
        ({"dictionarySize": 0}, "^dictionarySize must be"),
        ({"alternatives": -1}, "^alternatives cannot be negative"),
    ],
)
def test_fit_refuses(frame, params, message):
    with pytest.raises(BnsparkError, match=message):
        MultinetClassifier(**PAPER, **params).fit(frame)


def test_other_mistakes_are_named(frame, indexer):
    with pytest.raises(BnsparkError, match="needs the Param thesaurus"):
        SubjectIndexer(language="en").fit(frame)
    with pytest.raises(BnsparkError, match="resultsCol is 'Subjects', and a column has that name already"):
        SubjectIndexerModel(indexer, resultsCol="Subjects").transform(frame)
    with pytest.raises(BnsparkError, match="several columns"):
        SubjectIndexerModel(indexer).transform(frame.select("text", "text"))
    with pytest.raises(BnsparkError, match="No document has a label"):
        MultinetClassifier(**PAPER).fit(frame.limit(0))
    with pytest.raises(TypeError, match="no Param 'inputCol'"):
        SubjectIndexer(inputCol="text")
    with pytest.raises(TypeError, match="limit cannot be None"):
        SubjectIndexer(limit=None)
