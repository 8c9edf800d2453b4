"""Params that are declared in one line each, and turned into the options that the command line has."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters

from bnspark.errors import BnsparkError, UsageError
from bnspark.spark.ml.saving import Saved
from bnspark.thesaurus.model import Thesaurus
from bnspark.thesaurus.options import ThesaurusOptions
from bnspark.thesaurus.read import read_thesaurus

T = TypeVar("T")

STRING, FLAG = TypeConverters.toString, TypeConverters.toBoolean
INTEGER, NUMBER = TypeConverters.toInt, TypeConverters.toFloat
REQUIRED: Any = object()


def strings(value: Any) -> list[str]:
    """One string or path, or several."""
    given = [value] if isinstance(value, str | os.PathLike) else TypeConverters.toList(value)
    return [os.fspath(item) for item in given]


def optional(convert: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else convert(value)


def or_word(word: str, convert: Callable[[Any], T]) -> Callable[[Any], T | str]:
    return lambda value: word if value == word else convert(value)


class Option(Param[Any]):
    """A Param that knows its default, takes its attribute's name, and adds a getter and a setter."""

    def __init__(self, doc: str, convert: Callable[[Any], Any], default: Any = None) -> None:
        super().__init__(Params._dummy(), "", doc, optional(convert) if default is None else convert)
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, title = name, name[0].upper() + name[1:]
        setattr(owner, f"get{title}", lambda stage: stage.getOrDefault(name))
        setattr(owner, f"set{title}", lambda stage, value: stage.setParams(**{name: value}))


def _camel(name: str) -> str:
    return re.sub(r"[-_](\w)", lambda match: match[1].upper(), name)


class Stage(Saved):
    def __init__(self, **params: Any) -> None:
        super().__init__()
        defaults = {param.name: param.default for param in self.params if isinstance(param, Option)}
        self._setDefault(**{name: value for name, value in defaults.items() if value is not REQUIRED})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if not self.hasParam(name):
                known = ", ".join(param.name for param in self.params)
                raise TypeError(f"{type(self).__name__} has no Param {name!r}. It has: {known}.")
        return self._set(**params)

    def _set(self, **params: Any) -> Self:
        """Params._set lets None past every converter."""
        for name, value in params.items():
            try:
                self.set(self.getParam(name), value)
            except TypeError as error:
                raise TypeError(f"{type(self).__name__}'s {name} cannot be {value!r}. {error}") from None
        return self

    def _value(self, name: str) -> Any:
        if not self.isDefined(name):
            raise UsageError(f"{type(self).__name__} needs the Param {name}: {self.getParam(name).doc}.")
        return self.getOrDefault(name)

    def _options(self, kind: type[T]) -> T:
        """A dataclass of options, from the Params that have its fields' names."""
        names = {field.name: _camel(field.name) for field in fields(kind)}  # type: ignore[arg-type]
        return kind(**{field: self._value(name) for field, name in names.items() if self.hasParam(name)})

    @contextmanager
    def _naming_params(self) -> Iterator[None]:
        """Where a message names an option of the command line, name the Param."""

        def param(option: re.Match[str]) -> str:
            return _camel(option[1]) if self.hasParam(_camel(option[1])) else option[0]

        try:
            yield
        except BnsparkError as error:
            error.args = (re.sub(r"(?<!\S)--([a-z-]+)", param, str(error)),)
            raise


class HasText(Stage):
    textCol = Option("the column of texts", STRING, "text")


class HasLanguage(Stage):
    language = Option("the documents' language, as an ISO 639-1 code such as en", STRING, REQUIRED)


class HasAnalyzer(HasLanguage):
    html = Option("whether to strip HTML markup from the texts", FLAG, False)


class HasSelection(Stage):
    include = Option("keep only these concepts, schemes or collections, by URI or subtree:URI", strings, [])
    exclude = Option("leave out these concepts, schemes or collections, by URI or subtree:URI", strings, [])


class HasThesaurus(HasLanguage):
    thesaurus = Option("the thesaurus's file or files, which the driver reads", strings, REQUIRED)
    thesaurusEncoding = Option("the encoding of a thesaurus in a table; None finds it", STRING)
    thesaurusDelimiter = Option("the delimiter of a thesaurus in a table; None finds it", STRING)

    def _read_thesaurus(self, language: str) -> Thesaurus:
        return read_thesaurus(self._value("thesaurus"), language, self._options(ThesaurusOptions))
