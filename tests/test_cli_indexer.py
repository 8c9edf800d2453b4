import json
import subprocess
import sys

import pytest

from bnspark import Indexer
from bnspark.cli.suggest import print_suggestions

SUBJECTS = "https://example.org/subjects/"


@pytest.fixture(scope="module")
def model(run_cli, example, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    run_cli("train", example / "thesaurus.ttl", example / "train.jsonl", "--language", "en", "--out", folder)
    return folder


def test_piped_suggestions_are_annifs_tsv(run_cli, model):
    lines = run_cli(
        "suggest", model, "--limit", 2, input="\ufeffMites in the hives of honey bees"
    ).stdout.splitlines()
    (expected,) = Indexer.load(model).suggest(["Mites in the hives of honey bees"], limit=2)
    assert lines == [f"<{one['uri']}>\t{one['label']}\t{one['score']:.4f}" for one in expected]
    assert lines[0].startswith(f"<{SUBJECTS}bees>\tbeekeeping\t")


def test_an_explanation_stays_on_its_line(run_cli, model):
    (line,) = run_cli("suggest", model, "Wind\n\tfarms", "--limit", 1, "--explain").stdout.splitlines()
    assert line.split("\t")[3].startswith('label "wind farms" in "Wind farms"')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_standard_input_in_another_encoding(run_cli, model, encoding):
    text = "Smog over the café in the city"
    expected = run_cli("suggest", model, text, "--explain").stdout
    assert "air pollution" in expected
    assert run_cli("suggest", model, "--explain", input=text.encode(encoding)).stdout == expected
    named = run_cli("suggest", model, "--explain", "--encoding", encoding, input=text.encode(encoding))
    assert named.stdout == expected


def test_bytes_that_do_not_fit_the_named_encoding_are_refused(run_cli, model):
    result = run_cli("suggest", model, "--encoding", "utf-8", input=b"Smog caf\xe9", status=1)
    assert "not utf-8" in result.stderr


def test_an_argument_in_another_encoding_than_the_locale(run_cli, model):
    expected = run_cli("suggest", model, "Smog over the café").stdout
    assert run_cli("suggest", model, "Smog over the caf\udce9").stdout == expected


def test_a_label_is_not_terminal_markup(capsys):
    print_suggestions([{"uri": "u", "label": "[bold]x[/nothing]", "notation": None, "score": 0.5}])
    assert "[bold]x[/nothing]" in capsys.readouterr().out


def test_compile_with_background(run_cli, example, tmp_path):
    arguments = "compile", example / "thesaurus.ttl", "--language", "en", "--out", tmp_path / "model"
    run_cli(*arguments, "--background", example / "train.jsonl")
    assert json.loads((tmp_path / "model.summary.json").read_text())["counts"]["background_words"] > 400
    assert "--overwrite" in run_cli(*arguments, status=1).stderr


def test_unknown_subjects_are_shown(run_cli, example, tmp_path):
    (tmp_path / "few.tsv").write_text(f"Bees\t<{SUBJECTS}bees> <urn:lost>\n")
    arguments = (
        example / "thesaurus.ttl",
        tmp_path / "few.tsv",
        "--language",
        "en",
        "--out",
        tmp_path / "model",
    )
    assert "urn:lost (1)" in run_cli("train", *arguments).stderr


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"pyspark", "numba", "pyarrow", "numpy"}),
        (["suggest", "MODEL", "bees"], {"pyspark", "pandas"}),
    ],
)
def test_light_commands_leave_heavy_packages_alone(model, arguments, unwanted):
    script = "import atexit, sys; atexit.register(lambda: print(*[n for n, m in sys.modules.items() if m]))\n"
    script += "from bnspark.cli.main import main; main()"
    words = [str(model) if word == "MODEL" else word for word in arguments]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
    imported = set(done.stdout.splitlines()[-1].split())
    assert "click" in imported
    assert not imported & unwanted


def test_train_names_the_broken_records_that_left_nothing_to_learn(run_cli, example, tmp_path):
    corpus = tmp_path / "train.csv"
    corpus.write_text("text,subjects\n" + "floods,rivers,one cell too many\n" * 3)
    arguments = ("train", example / "thesaurus.ttl", corpus, "--language", "en", "--out", tmp_path / "model")
    assert "3 of 3 records were rejected" in run_cli(*arguments, status=1).stderr
