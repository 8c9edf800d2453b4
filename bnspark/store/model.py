"""The model folder: manifest.json, and one Arrow file for each table or array. Nothing is pickled."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import fs

from bnspark import __version__
from bnspark.arrays import numbers
from bnspark.errors import BnsparkError, refuse_newer_format
from bnspark.store.destination import Destination, Layout
from bnspark.store.files import resolve

FORMAT = "bnspark-model"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MODEL_FOLDER = Layout(
    name="a model",
    files=r"manifest\.json|[0-9a-f]{32}/[^/]+\.arrow",
    signature=r"[0-9a-f]{32}/[^/]+\.arrow",
    seal=MANIFEST,
    seal_switches=True,
)

_COMMANDS = {"indexer": "`bnspark compile` or `bnspark train`", "multinet": "`bnspark multinet train`"}


@dataclass(frozen=True)
class StoredModel:
    kind: str  # "indexer" or "multinet"
    settings: dict[str, Any]  # JSON: method, analyzer and whatever else scoring needs
    parts: dict[str, pa.Table | np.ndarray]  # arrays are one-dimensional

    @cached_property
    def files(self) -> dict[str, pa.Buffer]:
        return {name: _encode(part) for name, part in sorted(self.parts.items())}

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models only when they give the same results."""
        return _fingerprint(self.kind, self.settings, _digests(self.files))

    def __getstate__(self) -> dict[str, Any]:
        """Without the files, which would send a second copy of the model in every broadcast."""
        return {name: value for name, value in vars(self).items() if name != "files"}


def _encode(part: pa.Table | np.ndarray) -> pa.Buffer:
    if isinstance(part, np.ndarray):
        part = pa.table({"values": part}, metadata={"array": "1"})
    else:  # a fresh copy: a slice is padded with the bytes that follow it, which would change the fingerprint
        part = part.take(np.arange(len(part)))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, part.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(part.combine_chunks())
    return sink.getvalue()


def _decode(file: pa.Buffer) -> pa.Table | np.ndarray:
    table = pa.ipc.open_file(file).read_all()
    return numbers(table["values"]) if b"array" in (table.schema.metadata or {}) else table


def _digests(files: dict[str, pa.Buffer]) -> dict[str, str]:
    return {name: hashlib.sha256(file).hexdigest() for name, file in files.items()}


def _fingerprint(kind: str, settings: dict[str, Any], digests: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps([kind, settings, digests], sort_keys=True).encode()).hexdigest()[:32]


def write_model(model: StoredModel, location: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Whatever happens, the location holds the model that it had or the new one."""
    destination = Destination(location, MODEL_FOLDER, overwrite)
    destination.check()
    try:
        destination.publish(draft_model(model, destination))
    finally:
        destination.clean_up()


def draft_model(model: StoredModel, destination: Destination) -> str:
    """Write the model in the destination's draft folder, and give its path."""
    store, folder = destination.store, f"{destination.draft}/result"
    # Not the fingerprint that it was read with: another release of Arrow may encode it in other bytes.
    digests = _digests(model.files)
    fingerprint = _fingerprint(model.kind, model.settings, digests)
    # The manifest names its own data folder, so even on an object store it switches models in one step.
    data = f"{folder}/{fingerprint}"
    store.create_dir(data)
    for name, file in model.files.items():
        with store.open_output_stream(f"{data}/{name}.arrow") as stream:
            stream.write(file)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"bnspark {__version__}",
        "kind": model.kind,
        "fingerprint": fingerprint,
        "settings": model.settings,
        "sha256": digests,
    }
    with store.open_output_stream(f"{folder}/{MANIFEST}") as stream:
        stream.write(json.dumps(manifest, indent=1, ensure_ascii=False).encode())
    return folder


def read_model(location: str | os.PathLike[str], kind: str) -> StoredModel:
    store, folder = resolve(location)
    if store.get_file_info(f"{folder}/{MANIFEST}").type != fs.FileType.File:
        raise BnsparkError(f"{location} is not a model: it has no {MANIFEST}. {_COMMANDS[kind]} makes one.")
    text = _read(store, f"{folder}/{MANIFEST}").to_pybytes()
    try:
        manifest = json.loads(text)
        _check_manifest(manifest, kind, location)
        fingerprint, settings, files = manifest["fingerprint"], manifest["settings"], {}
        for name in manifest["sha256"]:
            files[name] = _read(store, f"{folder}/{fingerprint}/{name}.arrow")
        if _fingerprint(kind, settings, _digests(files)) != fingerprint:
            raise ValueError("its files do not match its fingerprint")
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        if _read(store, f"{folder}/{MANIFEST}").to_pybytes() != text:  # it was replaced as it was being read
            return read_model(location, kind)
        raise BnsparkError(f"{location} is a damaged model ({error}). Copy or build it again.") from error
    model = StoredModel(kind, settings, {name: _decode(file) for name, file in files.items()})
    vars(model)["fingerprint"] = fingerprint  # just verified, so spare the cached property its work
    return model


def _read(store: fs.FileSystem, path: str) -> pa.Buffer:
    with store.open_input_file(path) as file:
        return file.read_buffer()


def _check_manifest(manifest: dict[str, Any], kind: str, location: object) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError(f"{MANIFEST} is another program's")
    refuse_newer_format(location, "model", manifest["format_version"], manifest["written_by"], FORMAT_VERSION)
    if manifest["kind"] != kind:
        raise BnsparkError(
            f"{location} is a model of the kind {manifest['kind']!r}, and this needs the kind {kind!r}, "
            f"which {_COMMANDS[kind]} makes."
        )
