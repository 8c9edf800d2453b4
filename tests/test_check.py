import os
import subprocess
import sys

from thesauri import EX, PREFIXES, concepts, write

FAULTY = (
    PREFIXES
    + concepts("abcd")
    + """:a skos:narrower :b . :b skos:narrower :c . :c skos:narrower :a ; skos:related :missing .
    :d skos:altLabel "a"@en ; skos:broader :old . :old dct:isReplacedBy :a .
    :e a skos:Concept ; skos:prefLabel "Vain\\u009b\\u0000suomeksi"@fi ."""
)


def report(result):
    return result.stdout.replace(EX, "")


def test_check_reports_contents_and_problems(tmp_path, run_cli):
    path = write(tmp_path, "t.ttl", FAULTY)
    text = report(run_cli("check", path, "--language", "en"))
    for expected in [
        "Concepts 5 Deprecated 1 more (6 in all), 1 with a replacement Languages en (4), fi (1)",
        "Labels in en 4 preferred, 1 alternative, 0 hidden",
        "Broader links 2 Top concepts 3",
        'at one link: 1 dropped the link from <a> "A" to its broader <c> "C"',
        'which is also below it, by way of <b> "B"',
        "to missing concepts, left out: 1 <c> related <missing>",
        "to deprecated concepts, left out: 1 <d> broader <old>",
        'without a preferred label in en: 1 <e> "Vain\\x9b suomeksi"',
        'shared by several concepts: 1 "A": <a> "A", <d> "D"',
    ]:
        assert expected in " ".join(text.split())
    assert "--strict" in run_cli("check", path, "--language", "en", "--strict", status=1).stderr


def test_long_lists_are_cut_unless_all_is_asked_for(tmp_path, run_cli):
    path = write(tmp_path, "t.csv", "id,label,broader\n" + "".join(f"{n},L{n},x{n}\n" for n in range(8)))
    assert "<4> broader <x4>\n  and 3 more" in run_cli("check", path, "--language", "en").stdout
    assert "<7> broader <x7>" in run_cli("check", path, "--language", "en", "--all").stdout


def test_check_against_an_older_release(tmp_path, run_cli):
    old = "id,label,synonyms,broader,deprecated\na,A,x,,\nb,B,,a,\nc,C,,,\nd,D,,,\ne,E,,,\nf,F,,,yes\n"
    new = "id,label,synonyms,broader,deprecated,replaced_by\na,Aa,y\nb,B,,n\nc,C,,,,a\nd,D,,,yes\nf,F\nn,N\n"
    old, new = write(tmp_path, "old.csv", old), write(tmp_path, "new.csv", new)
    text = run_cli("check", new, "--language", "en", "--against", old, "--strict").stdout
    assert [" ".join(part.split()) for part in text.partition("old.csv\n\n")[2].split("\n\n")] == [
        'Concepts added: 1 <n> "N"',
        'Concepts no longer deprecated: 1 <f> "F"',
        'Concepts deprecated and replaced: 1 <c> "C", replaced by <a> "Aa"',
        'Concepts deprecated without a replacement: 1 <d> "D"',
        'Concepts removed: 1 <e> "E"',
        'Concepts with other preferred labels: 1 <a> "Aa": lost "A"; gained "Aa"',
        'Concepts with other synonyms: 1 <a> "Aa": lost "x"; gained "y"',
        'Concepts with other broader concepts: 1 <b> "B": lost <a>; gained <n>',
    ]
    assert "No changes" in run_cli("check", new, "--language", "en", "--against", new).stdout


def test_further_files_and_a_missing_one(tmp_path, run_cli):
    first, second = write(tmp_path, "1.tsv", f"<{EX}a>\tA\n"), write(tmp_path, "2.tsv", f"<{EX}b>\tB\n")
    both = run_cli("check", first, second, "--language", "en").stdout
    assert both.split()[:2] == ["Concepts", "2"]
    assert run_cli("check", first, "--thesaurus-file", second, "--language", "en").stdout == both
    assert "no such file" in run_cli("check", tmp_path / "absent.ttl", "--language", "en", status=1).stderr
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in run_cli("check", tmp_path / "pipe", "--language", "en", status=1).stderr


def test_check_needs_neither_numba_nor_spark(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "bnspark", "check", write(tmp_path, "t.ttl", FAULTY)]
    imports = subprocess.run(
        [*command, "--language", "en"], capture_output=True, text=True, check=True
    ).stderr
    assert "pyoxigraph" in imports
    assert "numba" not in imports and "pyspark" not in imports
