"""Files as people store them: on any store, compressed or not, in UTF-8 or a Windows encoding."""

import bz2
import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa
from isal import igzip, isal_zlib

from bnspark.errors import BnsparkError, UsageError
from bnspark.store.files import resolve

UTF8 = "utf-8"
SAMPLE_BYTES = 1 << 20

_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
}
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    isal_zlib.error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)
# Left free, the detector also tries rare encodings, which fit a short sample by chance.
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LATIN = ["cp1250", "cp1252", "cp1254", "cp1257", "cp1258", "iso8859-2", "mac-roman"]
_OTHER_SCRIPTS = ["cp1251", "iso8859-5", "koi8-r", "cp1253", "iso8859-7", "cp1255", "cp1256", "cp874"]
_OTHER_SCRIPTS += ["cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs"]
_FEW_ACCENTS = 16
_LEAST_SAMPLE = 64


def plain_name(location: str) -> str:
    """The file's name in lower case, without a suffix that only says how it is compressed."""
    return re.sub(r"\.(gz|gzip|bz2|zip|xz|zst)$", "", resolve(location)[1].rpartition("/")[2].lower())


def compression_of(file: pa.NativeFile) -> str | None:
    """Judged by the first bytes, since browsers unpack downloads and keep their names."""
    start = file.read_at(10, 0)
    file.seek(0)
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, start)), None)


def open_file(location: str) -> pa.NativeFile:
    """The file's bytes as they are stored."""
    store, path = resolve(location)
    try:
        return store.open_input_file(path)
    except FileNotFoundError as error:
        raise BnsparkError(f"{location}: there is no such file.") from error


@contextmanager
def unpacked(file: pa.NativeFile, location: str) -> Iterator[IO[bytes]]:
    """The content of an open file. Damage that is met while it is read becomes a BnsparkError."""
    kind = compression_of(file)
    if kind is None:
        yield file
        return
    try:
        with ExitStack() as stack:
            yield stack.enter_context(_decompressor(kind, file, location))
    except _DAMAGE as error:
        raise BnsparkError(
            f"{location}: this {kind} file is truncated or damaged ({error}). Copy or download it again."
        ) from error


def _decompressor(kind: str, file: pa.NativeFile, location: str) -> Any:
    if kind == "zstd":
        return pa.CompressedInputStream(file, kind)
    if kind != "zip":
        return {"gzip": igzip, "bzip2": bz2, "xz": lzma}[kind].open(file, "rb")
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise BnsparkError(f"{location} is a workbook or office document. Save it as CSV (UTF-8).")
    if len(names) != 1:
        raise BnsparkError(f"{location} holds {len(names)} files, not one. Unpack it, and name what to read.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise BnsparkError(f"{location}: {error}. Unpack it first.") from error


@contextmanager
def open_bytes(location: str) -> Iterator[IO[bytes]]:
    """The content of a file, decompressed."""
    with open_file(location) as file, unpacked(file, location) as stream:
        yield stream


def read_start(location: str, size: int = SAMPLE_BYTES) -> bytes:
    with open_bytes(location) as stream:
        return stream.read(size)


def encoding_of(
    sample: bytes, location: str, override: str | None = None, language: str | None = None
) -> str:
    """The codec for a file that starts with the sample. UTF8 may still have a byte-order mark."""
    if override:
        try:
            "".encode(override)
            return codecs.lookup(override).name.removesuffix("-sig")
        except LookupError as error:
            raise UsageError(f"There is no encoding {override!r}. Try utf-8, cp1252 or utf-16.") from error
    if _is_utf8(sample):
        return UTF8
    import chardet

    telling = _telling_lines(sample)
    candidates = _candidates(telling, language)
    found = chardet.detect(telling, include_encodings=candidates, no_match_encoding=UTF8, compat_names=False)
    if not found["encoding"]:
        raise BnsparkError(f"{location} is not text. If it is, name its encoding with --encoding.")
    return codecs.lookup(found["encoding"]).name.removesuffix("-sig")


def _telling_lines(sample: bytes) -> bytes:
    """Mostly the lines that are not ASCII, which the others would outvote."""
    if 0 in sample or sample.startswith((codecs.BOM_LE, codecs.BOM_BE)):  # UTF-16 does not split into lines
        return sample
    lines = sorted(sample.splitlines(), key=bytes.isascii)
    accented = sum(len(line) + 1 for line in lines if not line.isascii())
    # The blank first line keeps a moved line from passing for the signature of a binary format.
    return b"\n".join([b"", *lines])[: max(accented, _LEAST_SAMPLE)]


def _candidates(sample: bytes, language: str | None) -> list[str]:
    """The language settles what bytes hardly can: which Latin code page, or any if there are few accents."""
    from chardet.registry import REGISTRY

    usual = [name for name in _LATIN + _OTHER_SCRIPTS if language in REGISTRY[name].languages]
    if usual and len(sample) - len(sample.decode("ascii", "ignore")) < _FEW_ACCENTS:
        return _UNICODE + usual
    return _UNICODE + ([name for name in _LATIN if name in usual] or _LATIN) + _OTHER_SCRIPTS


def _is_utf8(sample: bytes) -> bool:
    """Damaged UTF-8 counts too: for one bad byte, a detector would garble every other accent of the file."""
    if sample.count(0) * 100 > len(sample):
        return False
    text = sample.decode(UTF8, "replace")
    bad = text.count("\ufffd") - sample.count("\ufffd".encode())
    return not bad or 2 * (len(text) - len(text.encode("ascii", "ignore")) - bad) >= bad


def undecodable(encoding: str) -> str:
    return f"it has bytes that are not {encoding}. If the file has another encoding, name it with --encoding"


def utf8_blocks(stream: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    """The stream in UTF-8. What cannot be decoded stays invalid, so that only its own record is lost."""
    decoder = codecs.getincrementaldecoder(encoding)("bnspark-invalid")
    while block := stream.read(size):
        yield block if encoding == UTF8 else decoder.decode(block).encode(UTF8, "surrogatepass")
    yield decoder.decode(b"", final=True).encode(UTF8, "surrogatepass")


codecs.register_error("bnspark-invalid", lambda error: ("\udcff", error.end))


def read_lines(
    location: str, encoding: str | None = None, limit: int = 64 << 20, language: str | None = None
) -> Iterator[str]:
    """The lines of a text file, with their ends, and without a byte-order mark."""
    codec = encoding_of(read_start(location), location, encoding, language)
    with open_bytes(location) as stream:
        text = io.TextIOWrapper(stream, codec, "bnspark-invalid", newline="")
        for number, line in enumerate(iter(lambda: text.readline(limit), ""), 1):
            if "\udcff" in line:
                raise BnsparkError(f"{location}, line {number}: {undecodable(codec)}.")
            if len(line) == limit:
                raise BnsparkError(f"{location}, line {number} is past the limit of {limit:,} characters.")
            yield line.removeprefix("\ufeff")
