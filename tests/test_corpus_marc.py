import gzip

import pytest
from corpus_helpers import clean, in_small_pieces, pick, read, refusal, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pymarc import Field, Indicators, Record, Subfield, record_to_xml

SLIM = "http://www.loc.gov/MARC21/slim"


def record(id, *lines):
    """Each line is a tag, two indicators and subfields: `245 10$aTitle`."""
    fields = [Field("001", data=id)] if id else []
    for line in lines:
        subfields = [Subfield(part[0], part[1:]) for part in line.split("$")[1:]]
        fields.append(
            Field(line[:3], Indicators(*line[4:6]), subfields)
            if subfields
            else Field(line[:3], data=line[4:])
        )
    return Record(fields=fields, force_utf8=True)


def binary(records):
    return b"".join(record.as_marc() for record in records)


def xml(records):
    return b"\n".join(
        [f'<collection xmlns="{SLIM}">'.encode(), *map(record_to_xml, records), b"</collection>"]
    )


BOOK = record(
    "0042",
    "008 " + " " * 35 + "ger d",
    "084   $a57.2",
    "245 10$a\x98Die\x9c Bären :$bein Führer /$cvon A. B.",
    "520   $aÜber Bären.",
    "650  7$aBär$0(DE-588)4004-1$0http://x.org/bear$2gnd",
    "650  0$aMammals.$xBehavior",
    "650  7$81\\p$aHonig$0http://x.org/honey$2gnd",
    "651  7$82.1\\p$aAlpen$2gnd/ger",
    "655  7$aFührer",
    "883 0 $81\\p$aa program",
    "883 2 $82\\p$aa cataloguer",
)
forms = pytest.mark.parametrize(("name", "encode"), [("a.mrc", binary), ("a.xml", xml), ("export", binary)])


@forms
def test_the_usual_fields_without_machine_assigned_subjects(tmp_path, name, encode):
    subjects = ["(DE-588)4004-1", "http://x.org/bear", "Mammals", "Alpen"]
    rows = clean(write(tmp_path / name, encode([BOOK])), columns="id text subjects language")
    assert rows == [("0042", "Die Bären : ein Führer /\n\nÜber Bären.", subjects, "de")]


@forms
def test_the_fields_can_be_chosen(tmp_path, name, encode):
    path = write(tmp_path / name, encode([BOOK]))
    rows = clean(
        path, columns="text subjects label", marc_text="245c", marc_subjects="655", marc_label="084a"
    )
    assert rows == [("von A. B.", ["Führer"], "57.2")]
    assert clean(path, columns="subjects", marc_source="lcsh") == [["Mammals"]]
    assert clean(path, columns="subjects", marc_source="gnd", marc_subjects="651") == [["Alpen"]]
    assert "--marc-label" in refusal(path, need="label")
    assert "not a list of MARC tags" in refusal(path, marc_text="title")


def test_marc8_and_mislabelled_utf8(tmp_path):
    template = binary([record("1", "245 00$aCaf##")])
    template = template[:9] + b" " + template[10:]
    path = write(
        tmp_path / "a.mrc",
        b"\r\n".join(template.replace(b"##", e) for e in (b"\xe2e", "é".encode(), b"\xffe")),
    )
    documents, [rejected] = read(path)
    assert pick(documents, "text") == ["Café", "Café"]
    assert (rejected["line"], rejected["id"]) == (3, "1")
    assert "not MARC-8" in rejected["reason"]


def test_broken_binary_records_are_rejected(tmp_path):
    good = binary([BOOK])
    content = good + good[:30] + good[40:] + binary([record(None, "245 00$aNo id")]) + good + good[:50]
    documents, rejected = read(write(tmp_path / "a.mrc", content))
    assert pick(documents, "id") == ["0042", "0042"]
    assert pick(rejected, "line") == [2, 3, 5]
    assert rejected[1]["reason"] == "it has no id in field 001"


def test_records_inside_an_oai_response(tmp_path):
    inner = record_to_xml(BOOK, namespace=True).decode()
    content = f"""<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">
        <record><header status="deleted"/></record>
        <record><metadata>{inner}</metadata></record></OAI-PMH>"""
    assert clean(write(tmp_path / "a.xml", content), columns="id") == ["0042"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<collection>\n<record></collection>", "line 2: it is not well-formed XML"),
        ('<!DOCTYPE c [<!ENTITY e "text">]><collection/>', "declares entities"),
        ("<html><body>Not found</body></html>", "has no MARC records"),
        (f'<collection xmlns="{SLIM}"/>', "the corpus is empty"),
        ("<a>" * 101, "100 levels"),
    ],
)
def test_xml_that_is_refused(tmp_path, content, message):
    assert message in refusal(write(tmp_path / "a.xml", content))


@forms
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.tuples(st.booleans(), st.text("ab<&é語", min_size=1, max_size=9)), min_size=1, max_size=12),
    st.integers(1, 7),
    st.integers(16, 400),
    st.sampled_from([bytes, gzip.compress]),
)
def test_any_split_gives_what_was_written(tmp_path_factory, name, encode, rows, parallelism, block, pack):
    records = [record(has_id and str(n), f"245 00$a{title}") for n, (has_id, title) in enumerate(rows)]
    path = write(tmp_path_factory.getbasetemp() / name, pack(encode(records)))
    with in_small_pieces(block):
        documents, rejected = read(path, parallelism=parallelism)
    assert pick(documents, "id text") == [(str(n), title) for n, (has_id, title) in enumerate(rows) if has_id]
    first = 2 if encode is xml else 1
    assert pick(rejected, "line") == [first + n for n, (has_id, _) in enumerate(rows) if not has_id]
