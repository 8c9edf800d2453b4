import bz2
import gzip
import io
import json
import random
import zipfile
from graphlib import TopologicalSorter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import Literal, NamedNode, RdfFormat, Triple, parse, serialize
from thesauri import EX, PREFIXES, concepts, labels, links, named, names, read_turtle, write

from bnspark.errors import BnsparkError
from bnspark.store.model import StoredModel
from bnspark.thesaurus.model import ALTERNATIVE, HIDDEN, PREFERRED
from bnspark.thesaurus.read import read_in_full, read_thesaurus

SKOS = "http://www.w3.org/2004/02/skos/core#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
FORMATS = {
    "ttl": RdfFormat.TURTLE,
    "nt": RdfFormat.N_TRIPLES,
    "rdf": RdfFormat.RDF_XML,
    "json": RdfFormat.JSON_LD,
}
SMALL = PREFIXES + concepts("ab") + ':b skos:broader :a ; skos:altLabel "Café crème brûlée"@en .'


def rdf_xml(body, prolog=""):
    return f'{prolog}<rdf:RDF xmlns:rdf="{RDF}" xmlns:skos="{SKOS}">\n{body}\n</rdf:RDF>\n'


def xml_concept(label, uri=EX + "a", tag="en"):
    preferred = f'<skos:prefLabel xml:lang="{tag}">{label}</skos:prefLabel>'
    return f'<skos:Concept rdf:about="{uri}">{preferred}</skos:Concept>'


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def fingerprint(thesaurus):
    return StoredModel("indexer", {}, thesaurus.to_parts()).fingerprint


_WORDS = st.lists(st.text("aÉß中\"'\\<>&#;.[{", min_size=1, max_size=5), min_size=1, max_size=3).map(" ".join)
_NUMBERS = st.integers(0, 7)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.dictionaries(_NUMBERS, _WORDS, min_size=1),
    st.sets(st.tuples(_NUMBERS, _NUMBERS)),
    st.integers(0, 1000),
)
def test_every_syntax_and_order_gives_the_same_acyclic_thesaurus(tmp_path_factory, preferred, stated, seed):
    folder, chance, found = tmp_path_factory.mktemp("forms"), random.Random(seed), set()
    for suffix, syntax in FORMATS.items():
        triples = [(n, RDF + "type", NamedNode(SKOS + "Concept")) for n in preferred]
        triples += [(n, SKOS + "prefLabel", Literal(text, language="en")) for n, text in preferred.items()]
        for low, high in stated:
            upwards = (low, SKOS + "broader", NamedNode(f"{EX}{high}"))
            triples.append(chance.choice([upwards, (high, SKOS + "narrower", NamedNode(f"{EX}{low}"))]))
        chance.shuffle(triples)
        content = serialize(
            [Triple(NamedNode(f"{EX}{s}"), NamedNode(p), o) for s, p, o in triples], None, syntax
        )
        reading = read_in_full(write(folder, f"t.{suffix}", content), "en")
        found.add(fingerprint(reading.thesaurus))
    assert len(found) == 1
    assert labels(reading.thesaurus) == [(str(n), preferred[n], "en", PREFERRED) for n in sorted(preferred)]
    kept, short = links(reading.thesaurus), names(reading.thesaurus)
    dropped = [(short[cycle.concept], short[cycle.broader]) for cycle in reading.cycles]
    assert sorted(kept + dropped) == sorted((str(a), str(b)) for a, b in stated if {a, b} <= preferred.keys())
    assert len(reading.dangling) == sum((a in preferred) != (b in preferred) for a, b in stated)
    order = TopologicalSorter()
    for link in kept:
        order.add(*link)
    order.prepare()  # raises on a cycle


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.ttl.gz", gzip.compress(SMALL.encode())),
        ("t.ttl.bz2", bz2.compress(SMALL.encode())),
        ("t.zip", zipped({"t.ttl": SMALL})),
        ("t.zip", zipped({"LICENCE.txt": "x", "__MACOSX/._t.ttl": "x", "a.ttl": PREFIXES, "t.ttl": SMALL})),
        ("download", SMALL),
        ("misnamed.rdf", "# A comment\n" + SMALL),
        ("bom.ttl", SMALL.replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide.ttl", SMALL.encode("utf-16")),
        ("t.nq", serialize(parse(SMALL, RdfFormat.TURTLE), None, RdfFormat.N_QUADS)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_packing_name_and_encoding_change_nothing(tmp_path, name, content):
    assert read_thesaurus(write(tmp_path, name, content)) == read_thesaurus(
        write(tmp_path, "clean.ttl", SMALL)
    )


def test_several_files_or_their_folder_are_one_thesaurus(tmp_path):
    parts = [
        write(
            tmp_path,
            "1.ttl",
            PREFIXES + ':a a skos:Concept; xl:prefLabel _:x, :l . _:x xl:literalForm "A"@fi .',
        ),
        write(tmp_path, "2.ttl", PREFIXES + ':l xl:literalForm "A"@en . _:x xl:literalForm "Stranger"@sv .'),
        write(tmp_path, "3.csv", f"uri,label,broader\n{EX}b,B,A\n"),
    ]
    thesaurus = read_thesaurus(parts, "en")
    assert labels(thesaurus) == [("a", "A", "en", 0), ("a", "A", "fi", 0), ("b", "B", "en", 0)]
    assert links(thesaurus) == [("b", "a")]
    assert read_thesaurus(tmp_path, "en") == read_thesaurus(parts[::-1], "en") == thesaurus


def test_labels_of_every_kind_and_tag(tmp_path):
    reading = read_turtle(
        tmp_path,
        '''
        :a a skos:Concept ; skos:prefLabel "Color"@en-US, "Colour"@EN, "Väri"@fi ; skos:altLabel "Colour"@en ;
           skos:hiddenLabel "Collor" ; rdfs:label "Unused"@en ; skos:notation "02", "01"^^:code .
        :b a skos:Concept ; xl:prefLabel [ xl:literalForm "Neighbour"@en-gb ] ;
           xl:altLabel [ xl:literalForm """Next
              door """@en ] ; xl:hiddenLabel [ xl:literalForm "Naybor"@en ] ; skos:altLabel ""@en .
        :c a skos:Concept ; rdfs:label "Plain"@en ; :acronym "PL"@en .
        :acronym rdfs:subPropertyOf :short . :short rdfs:subPropertyOf skos:altLabel .
        :d a skos:Concept ; skos:prefLabel "Two"@en, "One"@en .
        ''',
    )
    assert labels(reading.thesaurus) == [
        ("a", "Collor", "", HIDDEN),
        ("a", "Colour", "en", PREFERRED),
        ("a", "Color", "en", ALTERNATIVE),
        ("a", "Väri", "fi", PREFERRED),
        ("b", "Neighbour", "en", PREFERRED),
        ("b", "Next door", "en", ALTERNATIVE),
        ("b", "Naybor", "en", HIDDEN),
        ("c", "Plain", "en", PREFERRED),
        ("c", "PL", "en", ALTERNATIVE),
        ("d", "One", "en", PREFERRED),
        ("d", "Two", "en", ALTERNATIVE),
    ]
    assert reading.extra_preferred["text"].to_pylist() == ["Two"]
    assert reading.thesaurus.concepts["notation"].to_pylist() == ["01", None, None, None]


def test_what_counts_as_a_concept(tmp_path):
    reading = read_turtle(
        tmp_path,
        """
        :a a :Descriptor ; skos:prefLabel "A"@en ; skos:related :missing, :b .
        :Descriptor rdfs:subClassOf skos:Concept .
        :b skos:prefLabel "B"@en ; skos:broader :a . <#c> a skos:Concept ; skos:broadMatch :a .
        skos:broadMatch rdfs:subPropertyOf skos:broader .
        :scheme a skos:ConceptScheme ; skos:prefLabel "S"@en .
        :stray skos:prefLabel "X"@en . [] a skos:Concept .
        """,
    )
    assert names(reading.thesaurus) == ["#c", "a", "b"]
    assert links(reading.thesaurus) == [("b", "a")]
    assert links(reading.thesaurus, "related") == [("a", "b"), ("b", "a")]
    assert reading.dangling.to_pylist() == [{"uri": EX + "a", "link": "related", "value": EX + "missing"}]
    assert reading.nameless == 1


def test_schemes_and_nested_collections(tmp_path):
    body = """:a skos:inScheme :s . :b skos:topConceptOf :s . :t skos:hasTopConcept :c .
        :outer skos:member :a, :inner ; skos:inScheme :t .
        :inner skos:memberList (:b :c) ; skos:member :outer ."""
    assert named(read_turtle(tmp_path, concepts("abcd") + body).thesaurus, "groups") == [
        *[(group, concept) for group in ("inner", "outer") for concept in "abc"],
        *[("s", "a"), ("s", "b"), ("t", "c")],
    ]


def test_deprecated_concepts_are_left_out_and_lead_to_their_replacements(tmp_path):
    body = """:a owl:deprecated true ; dct:isReplacedBy :b . :b dct:isReplacedBy :c, :d .
        :c owl:deprecated false .
        :e :deprecated "true" . :f :status <http://example.org/status/DEPRECATED> .
        :d dct:replaces :gone, :c .
        :x dct:isReplacedBy :y . :y dct:isReplacedBy :x ."""
    thesaurus = read_turtle(tmp_path, concepts("abcdef") + body).thesaurus
    assert names(thesaurus) == ["c", "d"]
    assert named(thesaurus, "replaced") == [("a", "c"), ("a", "d"), ("b", "c"), ("b", "d"), ("gone", "d")]


def test_a_cycle_is_broken_at_the_link_that_leads_back_up(tmp_path, caplog):
    body = ":z skos:narrower :b . :b skos:narrower :a . :a skos:narrower :b, :a ."
    thesaurus = read_thesaurus(write(tmp_path, "t.ttl", PREFIXES + concepts("abz") + body))
    assert links(thesaurus) == [("a", "b"), ("b", "z")]
    assert "links that closed a cycle (2)" in caplog.text


def test_a_cycle_far_longer_than_the_stack_across_chunks(tmp_path):
    count = 40_000
    body = "".join(f":c{n} skos:broader :c{(n + 1) % count} .\n" for n in range(count))
    reading = read_turtle(tmp_path, concepts(f"c{n}" for n in range(count)) + body)
    assert [cycle.length for cycle in reading.cycles] == [count]
    assert (len(reading.thesaurus.labels), len(reading.thesaurus.broader)) == (count, count - 1)
    assert reading.thesaurus.select([f"subtree:{EX}c0"]).all()


def test_rdf_xml_as_editors_write_it(tmp_path):
    prolog = """\n<?xml version="1.0" encoding="ISO-8859-2"?>
        <!DOCTYPE rdf:RDF [ <!ENTITY web 'http://'> <!ENTITY ex '&web;example.org/'> ]>"""
    content = rdf_xml(xml_concept("Łódź &amp; co", "&ex;a b", tag=""), prolog).encode("iso-8859-2")
    assert labels(read_thesaurus(write(tmp_path, "t.rdf", content))) == [("a b", "Łódź & co", "", PREFERRED)]


def test_json_ld_with_its_own_context(tmp_path):
    label = '\\"' + "[{" * 40_000  # brackets in a text are not nesting, even across blocks
    graph = [{"id": EX + "a b", "@type": "Concept", "prefLabel": {"en": label}}]
    context = {"@vocab": SKOS, "id": "@id", "prefLabel": {"@container": "@language"}}
    path = write(tmp_path, "t.jsonld", json.dumps({"@graph": graph, "@context": context}))
    assert labels(read_thesaurus(path)) == [("a b", label, "en", PREFERRED)]


def test_no_other_file_is_opened(tmp_path):
    secret = write(tmp_path, "secret.txt", "SECRET").as_uri()
    dtd = write(tmp_path, "outer.dtd", '<!ENTITY e "SECRET">').as_uri()
    context = write(tmp_path, "context.json", json.dumps({"@context": {"@vocab": SKOS}})).as_uri()
    mesh = "<DescriptorRecordSet><DescriptorRecord><DescriptorUI>&e;</DescriptorUI></DescriptorRecord>"
    for content, message in [
        (rdf_xml(xml_concept("&e;"), f'<!DOCTYPE r [<!ENTITY e SYSTEM "{secret}">]>'), "none is ever opened"),
        (rdf_xml(xml_concept("&e;"), f'<!DOCTYPE r SYSTEM "{dtd}">'), "line 2: .* undefined entity"),
        (f'<!DOCTYPE r SYSTEM "{dtd}">{mesh}</DescriptorRecordSet>', "undefined entity"),
        (json.dumps({"@context": context, "@id": EX, "@type": "Concept"}), "none is ever opened"),
    ]:
        with pytest.raises(BnsparkError, match=message):
            read_thesaurus(write(tmp_path, "thesaurus", content))


_GROWING = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BAD = {
    "syntax.ttl": (
        PREFIXES + concepts("a") + ":b skos:broader .\n",
        "syntax.ttl, line 5: .* not valid Turtle",
    ),
    "unclosed.ttl": (PREFIXES + "<http://e/a a skos:Concept .\n<http://e/b> a skos:Concept .", "line 4"),
    "page.ttl": ("\n<!DOCTYPE html>\n<html><body>404</body></html>", "is a web page"),
    "page.rdf": ('<?xml version="1.0"?>\n<!-- x --><html xmlns="x"></html>', "is a web page"),
    "windows.ttl": (SMALL.encode("cp1252"), "line 6: .*--thesaurus-encoding"),
    "windows.rdf": (rdf_xml(xml_concept("crème")).encode("cp1252"), "line 2: .*--thesaurus-encoding"),
    "empty.ttl": (" \n", "is empty"),
    "classes.ttl": (PREFIXES + ":a a owl:Class .", "no concepts .* describes only: .*owl#Class"),
    "retired.ttl": (PREFIXES + concepts("a") + ":a owl:deprecated true .", "All 1 entries are deprecated"),
    "finnish.ttl": (
        SMALL.replace("@en", "@fi"),
        r"finnish.ttl: .* no labels in the language 'en'.* fi \(2\)",
    ),
    "long.ttl": (PREFIXES + f':a :b "{"x" * 17_000_000}" .', "line 4: .* limit of 16 MB"),
    "cut.ttl.gz": (gzip.compress(SMALL.encode())[:-20], "truncated or damaged"),
    "cut.rdf": (rdf_xml(xml_concept("A"))[:-12], "line 2: .* ends too early"),
    "tags.rdf": (rdf_xml("\n<skos:Concept></skos:Other>"), "line 3: .* mismatched tag"),
    "text.rdf": (rdf_xml("\n\n<rdf:li/>" + "\n" * 50), "line 4: .* not valid RDF/XML"),
    "deep.rdf": (rdf_xml("<skos:Concept><skos:broader>" * 5000), "nest past the limit of 256"),
    "growing.rdf": (rdf_xml("", f'<!DOCTYPE r [<!ENTITY e0 "ha">{_GROWING}]>'), "past the limit of 2,000"),
    "marc.xml": ("<collection><record/></collection>", "root element <collection>"),
    "syntax.json": ('{"@id": "a",\n"b": }', "line 2: .* not valid JSON-LD"),
    "deep.json": ('{"http://p":' * 20_000, "nests past the limit of 256"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_get_one_message_that_names_the_cause(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(BnsparkError, match=message) as caught:
        read_thesaurus(write(tmp_path, name, content), "en")
    assert name in str(caught.value)


@pytest.mark.parametrize("suffix", FORMATS)
def test_damage_anywhere_gives_a_thesaurus_or_a_clear_error(tmp_path, suffix):
    whole, chance, refused = (
        serialize(parse(SMALL, RdfFormat.TURTLE), None, FORMATS[suffix]),
        random.Random(1),
        0,
    )
    for _ in range(60):
        at = chance.randrange(len(whole))
        damaged = (
            whole[:at]
            + chance.choice([b"", b"\xff", b"\0", b'"', b"<"])
            + whole[at + chance.randrange(1, 9) :]
        )
        try:
            assert len(read_thesaurus(write(tmp_path, f"t.{suffix}", damaged)))
        except BnsparkError as error:
            assert f"t.{suffix}" in str(error)
            refused += 1
    assert refused


def mesh_record(number, name, places, more=""):
    tree = "".join(f"<TreeNumber>{place}</TreeNumber>" for place in places)
    return f"""<DescriptorRecord><DescriptorUI>{number}</DescriptorUI>
        <DescriptorName><String>{name}</String></DescriptorName>{more}<TreeNumberList>{tree}</TreeNumberList>
        <ConceptList><Concept><TermList><Term><String>{name}</String></Term>
        <Term><String>{name}s</String></Term></TermList></Concept></ConceptList></DescriptorRecord>"""


def test_mesh_descriptors(tmp_path):
    other = "<DescriptorReferredTo><DescriptorUI>D1</DescriptorUI></DescriptorReferredTo>"
    more = f"<SeeRelatedList><SeeRelatedDescriptor>{other}</SeeRelatedDescriptor></SeeRelatedList>"
    records = [
        mesh_record("D3", "Lung", ["A01.1", "B02.7", "C03.9"], " " * 1_200_000),
        mesh_record("D1", "Organ", ["A01"]),
        mesh_record("D2", "Airway", ["B02"], more),
    ]
    content = f"""<?xml version="1.0"?><!DOCTYPE DescriptorRecordSet SYSTEM "absent.dtd">
        <DescriptorRecordSet LanguageCode="eng">{"".join(records)}</DescriptorRecordSet>"""
    reading = read_in_full(write(tmp_path, "desc.xml", content), "en")
    thesaurus = reading.thesaurus
    assert names(thesaurus) == [f"http://id.nlm.nih.gov/mesh/D{n}" for n in (1, 2, 3)]
    assert thesaurus.labels["text"].to_pylist() == ["Organ", "Organs", "Airway", "Airways", "Lung", "Lungs"]
    assert thesaurus.broader.to_pydict() == {"concept": [2, 2], "other": [0, 1]}
    assert thesaurus.related.to_pydict() == {"concept": [0, 1], "other": [1, 0]}
    assert reading.dangling["value"].to_pylist() == ["tree number C03"]
    with pytest.raises(BnsparkError, match="ends too early"):
        read_thesaurus(write(tmp_path, "cut.xml", content[:-30]))
