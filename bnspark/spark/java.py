"""Check for the Java that Spark needs."""

import os
import re
import shutil
import subprocess
import sys

from bnspark.errors import BnsparkError

OLDEST_JAVA = 17


def check_java() -> None:
    """Look where Spark's own scripts look: in JAVA_HOME if it is set, and otherwise on PATH."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(os.path.join(home, "bin", "java") if home else "java")
    version = _version(java) if java else None
    if version and version >= OLDEST_JAVA:
        return
    found = f"Java {version}" if version else "no Java"
    place = f"JAVA_HOME ({home}) has" if home else "this machine has"
    install = (
        "brew install openjdk@21" if sys.platform == "darwin" else "sudo apt install default-jre-headless"
    )
    raise BnsparkError(
        f"This command needs Java {OLDEST_JAVA} or later, and {place} {found}: install it with `{install}` "
        f"or from https://adoptium.net{', and correct JAVA_HOME' if home else ''}."
    )


def _version(java: str) -> int | None:
    answer = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace")
    found = re.search(r'version "(?:1\.)?(\d+)', answer.stderr + answer.stdout)  # Java 8 calls itself 1.8
    return int(found[1]) if found else None
