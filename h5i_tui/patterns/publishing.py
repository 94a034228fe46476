"""Names under which patterns publish what screens and reports show."""

import hashlib


def topic(kind: str, *particulars: str) -> str:
    """Tells one panel or debate from a run's others, and is the same after a resume."""
    digest = hashlib.sha256("\0".join(particulars).encode(errors="replace"))
    return f"{kind}:{digest.hexdigest()[:8]}"
