"""Keep the key and password that a URI may hold out of what is shown or saved."""

import re

SECRETS = r"(://)[^/@:\s]+:[^/@\s]+@"


def without_secrets(text: str) -> str:
    return re.sub(SECRETS, r"\1", text)
