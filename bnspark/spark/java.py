"""The Java that Spark needs: find it, and start it quickly."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bnspark.errors import BnsparkError

OLDEST_JAVA = 17
# In local mode Java only schedules tasks and passes bytes on. Its optimising compiler and parallel
# collector would take more from the cores than they gave back.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
_ARCHIVES_KEPT = 3


@dataclass(frozen=True)
class Java:
    path: str
    banner: str  # what `java -version` prints


def find_java() -> Java:
    """Look where Spark's own scripts look: in JAVA_HOME if it is set, and otherwise on PATH."""
    home, version = os.environ.get("JAVA_HOME"), None
    if path := shutil.which(os.path.join(home, "bin", "java") if home else "java"):
        answer = subprocess.run([path, "-version"], capture_output=True, text=True, errors="replace")
        java = Java(os.path.realpath(path), answer.stderr + answer.stdout)
        version = re.search(r'version "(?:1\.)?(\d+)', java.banner)  # Java 8 calls itself 1.8
        if version and int(version[1]) >= OLDEST_JAVA:
            return java
    found = f"Java {version[1]}" if version else "no Java"
    place = f"JAVA_HOME ({home}) has" if home else "this machine has"
    how = "brew install --cask temurin@21" if sys.platform == "darwin" else "apt install default-jre-headless"
    raise BnsparkError(
        f"This command needs Java {OLDEST_JAVA} or later, and {place} {found}: install it with `{how}` "
        f"or from https://adoptium.net{', and correct JAVA_HOME' if home else ''}."
    )


class ClassArchive:
    """Spark's classes as Java has parsed them, which halves its start. The first run writes it as it ends."""

    def __init__(self, java: Java, spark_home: str) -> None:
        key = repr((java, spark_home, os.stat(f"{spark_home}/jars").st_mtime_ns, QUICK_START))
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "bnspark")
        self._file = folder / f"spark-{hashlib.sha256(key.encode()).hexdigest()[:16]}.jsa"
        self._draft = self._file.with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # It extends the archive of Java's own classes, which some builds lack. As code, it must be ours.
        usable = (
            "sharing" in java.banner and os.access(folder, os.W_OK) and folder.stat().st_uid == os.getuid()
        )
        self._usable = usable and not re.search(r'["\\:]', str(folder))
        self.pending = self._usable and not self._file.exists()

    def option(self, may_write: bool) -> str:
        self.pending &= may_write
        if self.pending:
            return f'"-XX:ArchiveClassesAtExit={self._draft}"'
        return f'"-XX:SharedArchiveFile={self._file}"' if self._usable and self._file.exists() else ""

    def keep(self) -> None:
        """Call this once Java has ended well, and so has written all of it."""
        with suppress(OSError):
            self._draft.replace(self._file)
            for old in sorted(self._file.parent.glob("spark-*"), key=os.path.getmtime)[:-_ARCHIVES_KEPT]:
                old.unlink()

    def discard(self) -> None:
        with suppress(OSError):
            self._file.unlink()
