"""The optional libraries, and how to add them."""

from importlib.util import find_spec

_MODULES = {"model": "pydantic_ai", "mcp": "mcp", "a2a": "a2a"}
"""Extra -> a module that it installs."""


def how_to_add(extra: str) -> str:
    # Installing again drops each extra that is not named.
    kept = (name for name, module in _MODULES.items() if name != extra and find_spec(module))
    return (
        "In your clone of h5i-tui, install it again with the extra: "
        f"pipx install --force '.[{','.join([extra, *kept])}]', or the same with uv tool"
    )
