"""Where a result goes: what may be replaced there, and how it appears whole or not at all."""

import ctypes
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pyarrow import fs

from bnspark.errors import BnsparkError, UsageError
from bnspark.store.files import absolute, resolve

_DESKTOP_LITTER = (".DS_Store", "Thumbs.db")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class Layout:
    """A kind of folder that bnspark writes."""

    name: str
    files: str  # a pattern for the path of every file in it
    signature: str  # a pattern for a path that no other program writes
    seal: str  # the file that is written last, and says that the rest is whole
    seal_switches: bool  # the seal names its own data, so the old one holds until the new one replaces it


class Destination:
    """A file, or a folder of some layout. It is drafted in a hidden folder beside it, and then moved in."""

    def __init__(
        self, location: str | os.PathLike[str], layout: Layout | None, overwrite: bool, grace: float = 0
    ) -> None:
        """Another run's draft is cleared once it is `grace` seconds old. With none, the later run wins."""
        self._grace = grace
        self.name, self._layout, self._overwrite = os.fspath(location), layout, overwrite
        self.store, self._path = _real(location)
        self._local = isinstance(self.store, fs.LocalFileSystem)
        parent, _, name = self._path.rpartition("/")
        if not name or not (parent or self._local):
            raise UsageError(f"{self.name} is the top of a store. Name a file or folder inside it.")
        self._drafts = f"{parent}/.{name}.bnspark-drafts"
        self._draft = f"{self._drafts}/{int(time.time())}-{uuid.uuid4().hex}"

    def check(self, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
        """Refuse to replace anything but an earlier result of the same kind, and that only when told to."""
        found = self.store.get_file_info(self._path).type
        if found == fs.FileType.NotFound:
            return
        refuse_inputs(self.name, inputs)
        if (found == fs.FileType.Directory) != bool(self._layout):
            is_now, wanted = ("file", "folder") if self._layout else ("folder", "file")
            raise BnsparkError(f"{self.name} is a {is_now}, and this writes a {wanted}. Choose another name.")
        if self._layout:
            files = self._check_folder(self._layout)
            if not self._local and self._layout.seal not in files:
                return  # what a killed run left
        if not self._overwrite:
            raise BnsparkError(f"{self.name} exists already. Choose another name, or give --overwrite.")

    def _check_folder(self, layout: Layout) -> list[str]:
        for deep in (False, True):  # the top first: this may be somebody's whole home folder
            files = [name for name in self._files(self._path, deep) if not name.endswith(_DESKTOP_LITTER)]
            signed = not deep or any(re.fullmatch(layout.signature, name) for name in files)
            if foreign := [name for name in files if not (signed and re.fullmatch(layout.files, name))]:
                break
        if foreign:
            raise BnsparkError(
                f"{self.name} exists already and holds {foreign[0]}, which is no part of {layout.name} that "
                "bnspark wrote. Even --overwrite will not delete it: choose another name."
            )
        if self._local and os.path.ismount(self._path):
            raise BnsparkError(f"{self.name} is a mount point, and cannot be replaced. Name a folder in it.")
        return files

    @cached_property
    def draft(self) -> str:
        """This run's own folder, as a path in the store. Making it clears what earlier runs left."""
        self.store.create_dir(self._draft)
        for left in self.store.get_file_info(fs.FileSelector(self._drafts)):
            born = re.match(r"(\d+)-", left.base_name)
            if (
                left.path == self._draft
                or not born
                or (self._grace and int(born[1]) > time.time() - self._grace)
            ):
                continue
            with suppress(FileNotFoundError):
                if not self._local:
                    self.store.delete_dir(left.path)
                    continue
                self._restore(left.path)
                # Taken away in one step: if its run is still alive, it must not publish half of it.
                os.rename(left.path, taken := f"{self._draft}/{left.base_name}")
                self.store.delete_dir(taken)
        return self._draft

    def publish(self, drafted: str) -> None:
        """Put a file or folder from inside the draft in place."""
        self.check()
        if self._local and os.path.exists(self._path):
            shutil.copymode(self._path, drafted)  # a private result stays private
        if not self._layout:
            self.store.move(drafted, self._path)
        elif not self._local:
            self._copy_in(drafted, self._layout)
        elif not os.path.exists(self._path):
            os.rename(drafted, self._path)
        elif not _exchange(drafted, self._path):
            os.rename(self._path, f"{self._draft}/previous")
            os.rename(drafted, self._path)
        else:
            shutil.rmtree(drafted, ignore_errors=True)  # now the old one, whose room the summary may need

    def _restore(self, draft: str) -> None:
        """Undo a run that stopped between the two renames of `publish`."""
        if self._local and os.path.exists(f"{draft}/previous") and not os.path.exists(self._path):
            os.rename(f"{draft}/previous", self._path)

    def _copy_in(self, drafted: str, layout: Layout) -> None:
        """Object stores cannot rename a folder, so the seal says when this one is whole."""
        old, new = set(self._files(self._path)), self._files(drafted)
        if layout.seal in old and not layout.seal_switches:
            self.store.delete_file(f"{self._path}/{layout.seal}")
        stale = [f"{self._path}/{name}" for name in old.difference(new)]
        new.sort(key=lambda name: (name == layout.seal, not re.fullmatch(layout.signature, name)))
        for name in new:
            while name == layout.seal and not layout.seal_switches and stale:
                self.store.delete_file(stale.pop())
            if self.store.type_name == "hdfs":
                self.store.create_dir(os.path.dirname(f"{self._path}/{name}"))
            self.store.move(f"{drafted}/{name}", f"{self._path}/{name}")
        for path in stale:
            self.store.delete_file(path)

    def was_taken_over(self) -> bool:
        """Whether a later run with the same destination has cleared this one's draft."""
        return "draft" in vars(self) and self.store.get_file_info(self._draft).type == fs.FileType.NotFound

    def clean_up(self) -> None:
        if "draft" not in vars(self):
            return
        with suppress(OSError):  # the next run clears whatever stays
            self._restore(self._draft)
            self.store.delete_dir(self._draft)
            if self._local:
                os.rmdir(self._drafts)
            elif not self.store.get_file_info(fs.FileSelector(self._drafts)):
                self.store.delete_dir(self._drafts)

    def _files(self, folder: str, deep: bool = True) -> list[str]:
        found = self.store.get_file_info(fs.FileSelector(folder, recursive=deep, allow_not_found=True))
        return sorted(file.path[len(folder) + 1 :] for file in found if file.type != fs.FileType.Directory)


def refuse_inputs(out: str, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise if writing to `out` would replace one of the inputs."""
    store, path = _real(out)
    if store.get_file_info(path).type == fs.FileType.NotFound:
        return
    for given in inputs:
        its_store, its_path = _real(given)
        if its_store.type_name == store.type_name and f"{its_path}/".startswith(f"{path}/"):
            raise BnsparkError(f"Writing {out} would destroy the input {given}. Choose another name.")


def _real(location: str | os.PathLike[str]) -> tuple[fs.FileSystem, str]:
    store, path = resolve(absolute(location))
    return store, os.path.realpath(path) if isinstance(store, fs.LocalFileSystem) else path


def _exchange(first: str, second: str) -> bool:
    """Swap two folders in one step, where the system can: Linux and macOS, on most file systems but NFS."""
    system, paths = ctypes.CDLL(None), (os.fsencode(first), os.fsencode(second))
    if hasattr(system, "renameat2"):
        return not system.renameat2(_AT_FDCWD, paths[0], _AT_FDCWD, paths[1], _RENAME_EXCHANGE)
    return hasattr(system, "renamex_np") and not system.renamex_np(*paths, _RENAME_EXCHANGE)
