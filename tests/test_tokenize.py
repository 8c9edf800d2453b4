import json

import pytest
from corpus_helpers import clean, json_lines, refusal, write, written
from pyarrow import parquet

from bnspark.corpus.open import open_corpus
from bnspark.corpus.tokens import KEY
from bnspark.text.analyzer import Analyzer

ENGLISH = Analyzer.for_language("en")
RECORDS = [
    {"id": "007", "text": "The Running of C++ cafés", "subjects": ["urn:a"], "label": "x", "language": "eng"},
    {"id": "8", "text": ""},
]


@pytest.fixture
def tokenize(tmp_path, run_cli):
    def run(name, content, *options):
        run_cli(
            "tokenize", write(tmp_path / name, content), "--language", "en", "--out", tmp_path / "t", *options
        )
        return tmp_path / "t"

    return run


def stored_tokens(path, analyzer):
    [split] = open_corpus([path], analyzer=analyzer).splits(1)
    [chunk] = split.read()
    assert "tokens" in chunk.documents.schema.names
    return analyzer.tokens(chunk.documents)


def test_token_files_are_the_same_corpus(tokenize, tmp_path):
    path, columns = tokenize("a.jsonl", json_lines(*RECORDS)), "id text subjects label language"
    assert clean(path, columns=columns, text_columns=("body",)) == clean(
        tmp_path / "a.jsonl", columns=columns
    )
    assert open_corpus([path]).has_stable_ids
    tokens = stored_tokens(path, ENGLISH)
    assert tokens.to_column() == ENGLISH.analyze([record["text"] for record in RECORDS]).to_column()
    assert written(tokens, 0, 1, 3) == "Running of C++"


def test_tokens_train_and_index_as_the_text_does(tmp_path, run_cli, example):
    tokens = tmp_path / "tokens"
    run_cli("tokenize", example / "train.jsonl", "--language", "en", "--out", tokens)
    for name, corpus in {"text": example / "train.jsonl", "stored": tokens}.items():
        model = tmp_path / name
        run_cli("train", example / "thesaurus.ttl", corpus, "--language", "en", "--out", model)
        run_cli("index", model, corpus, "--explain", "--out", tmp_path / f"{name}.jsonl")
    results = (tmp_path / "text.jsonl").read_text()
    assert '"words"' in results
    assert (tmp_path / "stored.jsonl").read_text() == results


def test_markup_is_stripped_before_it_is_stored(tokenize):
    path = tokenize("a.jsonl", json_lines({"text": "<p>a &lt;b&gt; tag</p>"}), "--html")
    assert stored_tokens(path, Analyzer.for_language("en", html=True)).text.to_pylist() == ["a <b> tag"]


def test_ids_from_lines_stay_unstable_and_absent_columns_stay_absent(tokenize, tmp_path, run_cli):
    path = tokenize("a.tsv", "Cats\t<urn:a>\n")
    run_cli("tokenize", path, "--language", "en", "--out", tmp_path / "again")
    for tokens in (path, tmp_path / "again"):
        assert clean(tokens) == [("a.tsv:1", "Cats", ["urn:a"])]
        assert not open_corpus([tokens]).has_stable_ids
        assert "no column 'label'" in refusal(tokens, need="label")


def test_another_analyzer_is_refused(tokenize):
    path = tokenize("a.jsonl", json_lines(*RECORDS))
    assert "language en instead of de" in refusal(path, analyzer=Analyzer.for_language("de"))
    assert "--language en --html" in refusal(path, analyzer=Analyzer.for_language("en", html=True))


def test_a_newer_format_is_refused(tokenize):
    [part] = tokenize("a.jsonl", json_lines(*RECORDS)).glob("*.parquet")
    table = parquet.read_table(part)
    facts = json.loads(table.schema.metadata[KEY])
    assert facts["format_version"] == 1
    parquet.write_table(table.replace_schema_metadata({KEY: json.dumps(facts | {"format_version": 2})}), part)
    assert "upgrade bnspark" in refusal(part)


def test_a_mistake_writes_nothing(tmp_path, run_cli):
    path = write(tmp_path / "a.csv", "id,title\n1,x\n")
    result = run_cli("tokenize", path, "--language", "en", "--out", tmp_path / "t", status=1)
    assert "Its columns are: 'id', 'title'" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
