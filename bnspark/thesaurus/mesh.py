"""MeSH's own descriptor XML, as the US National Library of Medicine publishes it (desc2025.xml)."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from bnspark.errors import BnsparkError
from bnspark.thesaurus.safe_xml import open_xml, syntax_error
from bnspark.thesaurus.sources import Source
from bnspark.thesaurus.statements import Says, Statements

ROOT = "DescriptorRecordSet"

_URI = "http://id.nlm.nih.gov/mesh/"
_LANGUAGES = {
    "cze": "cs", "dut": "nl", "eng": "en", "fin": "fi", "fre": "fr", "ger": "de", "ita": "it",
    "jpn": "ja", "lav": "lv", "por": "pt", "scr": "hr", "slv": "sl", "spa": "es",
}  # fmt: skip


def read_mesh(sources: list[Source], statements: Statements) -> None:
    """A descriptor is below those whose tree number is one of its own without the last step."""
    places: list[tuple[str, str]] = []
    for source in sources:
        for count, (record, code) in enumerate(_records(source), 1):
            number = record.findtext("DescriptorUI", "").strip()
            if not number:
                raise BnsparkError(f"{source}: record {count} has no DescriptorUI.")
            uri, language = _URI + number, _LANGUAGES.get(code, code)
            statements.add(Says.CONCEPT, uri)
            statements.add(Says.PREFERRED, uri, record.findtext("DescriptorName/String", ""), language)
            for term in record.iter("Term"):
                statements.add(Says.ALTERNATIVE, uri, term.findtext("String", ""), language)
            for other in _texts(record, "SeeRelatedList", "DescriptorUI"):
                statements.add(Says.RELATED, uri, _URI + other)
            places.extend((place, uri) for place in _texts(record, "TreeNumberList", "TreeNumber"))
    holder = dict(sorted(places))
    for place, uri in places:
        if above := place.rpartition(".")[0]:
            statements.add(Says.BROADER, uri, holder.get(above, f"tree number {above}"))


def _texts(record: Element, parent: str, name: str) -> list[str]:
    return [(item.text or "").strip() for within in record.findall(parent) for item in within.iter(name)]


def _records(source: Source) -> Iterator[tuple[Element, str]]:
    """Each record and its language. Taking them off the growing tree spares an event for every element."""
    builder = TreeBuilder()
    document = builder.start("document", {})
    parser = XMLParser(target=builder)
    try:
        for block in open_xml(source)[1]:
            parser.feed(block)
            for root in document:
                yield from ((record, root.get("LanguageCode", "eng")) for record in root[:-1])
                del root[:-1]
        parser.close()
    except ParseError as error:
        raise syntax_error(source, error.position[0], error.code) from error
    yield from ((record, document[0].get("LanguageCode", "eng")) for record in document[0])
