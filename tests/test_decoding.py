import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from corpus_helpers import write

from bnspark.errors import BnsparkError, UsageError
from bnspark.store.decoding import read_lines
from bnspark.store.delimited import find_header, read_rows

TEXT = "Café society – a history\nÜber Straßen und Plätze\n"


def zipped(content, names=("a.txt",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped, lambda data: pa.compress(data, "zstd", True)]


def text_of(tmp_path, content, encoding=None):
    return "".join(read_lines(str(write(tmp_path / "file", content)), encoding))


@pytest.mark.parametrize("pack", PACKERS)
def test_compression_is_seen_without_a_suffix_and_truncation_is_an_error(tmp_path, pack):
    packed = pack(TEXT.encode())
    assert text_of(tmp_path, packed) == TEXT
    with pytest.raises(BnsparkError, match="truncated or damaged"):
        text_of(tmp_path, packed[:-9])


def test_a_zip_must_hold_one_file(tmp_path):
    assert text_of(tmp_path, zipped(TEXT, ["a.txt", "__MACOSX/._a.txt"])) == TEXT
    with pytest.raises(BnsparkError, match="holds 2 files"):
        text_of(tmp_path, zipped(TEXT, ["a.txt", "b.txt"]))
    with pytest.raises(BnsparkError, match="Save it as CSV"):
        text_of(tmp_path, zipped(TEXT, ["[Content_Types].xml", "xl/workbook.xml"]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((TEXT, encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        ("A plain title about libraries\n" * 300 + "Mädchen und Bücher\n", "cp1252"),
        ("A plain title about libraries\n" * 300 + "История русской литературы\n", "cp1251"),
        ("Educación y niños en España\n", "cp1252"),
        ("Książki o historii średniowiecznej Łodzi\n", "cp1250"),
        ("Książki o historii średniowiecznej Łodzi\n", "iso8859-2"),
        ("История русской литературы\n", "cp1251"),
    ],
    ids=lambda value: value[:10],
)
def test_encodings_are_detected(tmp_path, text, encoding):
    assert text_of(tmp_path, text.encode(encoding)) == text


@pytest.mark.parametrize(("language", "text"), [("fr", "père\n"), ("en", "père\n"), ("cs", "pčre\n")])
def test_the_language_decides_what_a_few_bytes_cannot(tmp_path, language, text):
    assert list(read_lines(str(write(tmp_path / "file", b"p\xe8re\n")), language=language)) == [text]


def test_one_bad_byte_does_not_turn_utf8_into_another_encoding(tmp_path):
    with pytest.raises(BnsparkError, match=r"line 3: .*not utf-8.*--encoding"):
        text_of(tmp_path, TEXT.encode() + b"caf\xe9\n")


def test_the_encoding_can_be_named(tmp_path):
    assert text_of(tmp_path, b"\xe0\n", "cp1251") == "\u0430\n"
    with pytest.raises(UsageError, match="no encoding 'klingon'"):
        text_of(tmp_path, b"a", "klingon")


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_the_header_is_found_below_titles(delimiter):
    rows = ["Our terms, 2024", "", " URI ¦Label EN¦¦", 'u1¦"two', 'lines"', "¦", "u2"]
    lines = [row.replace("¦", delimiter) + "\r\n" for row in rows]
    header = find_header(lines, lambda keys: "uri" in keys)
    assert (header.keys, header.delimiter, header.line) == (["uri", "label_en"], delimiter, 3)
    assert list(read_rows(lines, header, "file")) == [(4, ["u1", "two\r\nlines"]), (7, ["u2", ""])]


def test_an_open_quote_names_its_line():
    lines = ["uri,label\n", "u1,one\n", 'u2,"two\n', "u3,three\n"]
    with pytest.raises(BnsparkError, match="file, line 3: a quotation mark"):
        list(read_rows(lines, find_header(lines, lambda keys: "uri" in keys), "file"))
