"""A saved stage: Spark's own metadata folder, and for a fitted stage an ordinary model folder beside it.

Spark writes the metadata through Hadoop, so the model goes the same way. A path without a scheme then means
one place for both, and the session's own stores and credentials apply.
"""

import os
import tempfile
from pathlib import Path
from typing import Any, ClassVar, Self

from pyspark.ml.param import Params
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import SparkSession

from bnspark import __version__
from bnspark.errors import BnsparkError, refuse_newer_format
from bnspark.store.model import MANIFEST, StoredModel, read_model, write_model

FORMAT_VERSION = 1
MODEL = "model"


class Saved(Params, MLWritable, MLReadable[Any]):
    _kind: ClassVar[str | None] = None  # of the model that a fitted stage holds

    def _stored(self) -> StoredModel | None:
        return None

    @classmethod
    def _from_stored(cls, stored: StoredModel) -> Self:
        raise NotImplementedError

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[Self]:
        return _Reader(cls)


class _Hadoop:
    """A folder on one of the session's file systems."""

    def __init__(self, spark: SparkSession, folder: str) -> None:
        session: Any = spark
        self._path, self._folder = session._jvm.org.apache.hadoop.fs.Path, folder
        self._files = self._at(".").getFileSystem(session._jsparkSession.sessionState().newHadoopConf())

    def _at(self, name: str) -> Any:
        return self._path(self._folder, name)

    def has(self, name: str) -> bool:
        return bool(self._files.exists(self._at(name)))

    def write_model(self, stored: StoredModel) -> None:
        with tempfile.TemporaryDirectory(prefix="bnspark-") as scratch:
            write_model(stored, copy := Path(scratch, MODEL))
            self._files.copyFromLocalFile(self._path(f"file:{copy}"), self._at(MODEL))

    def read_model(self, name: str, kind: str) -> StoredModel:
        with tempfile.TemporaryDirectory(prefix="bnspark-") as scratch:
            copy, original = f"{scratch}/{MODEL}", self._at(name)
            if self.has(name):
                self._files.copyToLocalFile(False, original, self._path(f"file:{copy}"), True)
            try:
                return read_model(copy, kind)
            except BnsparkError as error:
                raise BnsparkError(str(error).replace(copy, original.toString())) from None


class _Writer(MLWriter):
    def __init__(self, stage: Saved) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str | os.PathLike[str]) -> None:
        super().save(os.fspath(path))

    def saveImpl(self, path: str) -> None:
        folder = _Hadoop(self.sparkSession, path)
        if folder.has("."):
            raise BnsparkError(f"{path} exists already. To replace it, use write().overwrite().save(path).")
        if stored := self._stage._stored():
            folder.write_model(stored)
        # Written last, so that a save that was cut short does not load.
        version = {"bnsparkFormat": FORMAT_VERSION, "writtenBy": f"bnspark {__version__}"}
        DefaultParamsWriter.saveMetadata(self._stage, path, self.sparkSession, version)


class _Reader(MLReader[Any]):
    def __init__(self, stage: type[Saved]) -> None:
        super().__init__()
        self._stage = stage

    def load(self, path: str | os.PathLike[str]) -> Saved:
        """A saved stage. For a fitted stage, a model folder will also do."""
        path, kind = os.fspath(path), self._stage._kind
        folder = _Hadoop(self.sparkSession, path)
        if kind and folder.has(MANIFEST):
            return self._stage._from_stored(folder.read_model(".", kind))
        if not folder.has("metadata"):
            raise BnsparkError(f"{path} holds no saved {self._stage.__name__}{' and no model' * bool(kind)}.")
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        self._check(metadata, path)
        stage = self._stage._from_stored(folder.read_model(MODEL, kind)) if kind else self._stage()
        DefaultParamsReader.getAndSetParams(stage._resetUid(metadata["uid"]), metadata)
        return stage

    def _check(self, metadata: dict[str, Any], path: str) -> None:
        if metadata["class"] != f"{self._stage.__module__}.{self._stage.__name__}":
            raise BnsparkError(f"{path} holds a {metadata['class']}, not a {self._stage.__name__}.")
        refuse_newer_format(path, "stage", metadata["bnsparkFormat"], metadata["writtenBy"], FORMAT_VERSION)
