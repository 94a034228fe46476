"""A second opinion on a merged data file: the same merge made key by key, ignoring the lines."""

from collections import defaultdict

from h5i_tui.merge.source import Source
from h5i_tui.merge.syntax import STRINGS, text_of

_KEYED = ("pair", "block_mapping_pair", "flow_pair", "table", "table_array_element")
_SEQUENCES = ("array", "block_sequence", "flow_sequence")
_SCALARS = ("_scalar", "number", "integer", "float", "boolean", "true", "false", "null", "alias")

type Path = tuple[bytes, ...]


def misplaced_key(merged: Source, base: Source, ours: Source, theirs: Source) -> bytes | None:
    """A key whose merged value is not what the sides' changes to it add up to."""
    sources = (merged, base, ours, theirs)
    if merged.language.family != "data" or any(s.root and s.root.has_error for s in sources):
        return None
    versions = [_values(source) for source in sources]
    for path in sorted({*values for values in versions}):
        new, old, mine, yours = (sorted(values.get(path, ())) for values in versions)
        if mine == old or yours in (old, mine):
            is_right = new == (yours if mine == old else mine)
        else:  # Rules have settled the value, so only its presence is in question.
            is_right = bool(new) and (bool(mine and yours) or b"[]" in path)
        if not is_right:
            return b".".join(path)
    return None


def _values(source: Source) -> dict[Path, list[bytes]]:
    """The plain values under each path of keys. The items of a list share one path."""
    found = defaultdict(list)
    top: Path = ()
    stack = [(source.root, top)] if source.root else []
    while stack:
        node, path = stack.pop()
        children = [child for child in node.named_children if child.type != "comment"]
        if node.type in STRINGS or node.type.endswith(_SCALARS):
            found[path].append(_plain(text_of(node)))
        elif node.type in _KEYED and children:
            stack += [(child, (*path, _plain(text_of(children[0])))) for child in children[1:]]
        else:
            inner = (*path, b"[]") if node.type in _SEQUENCES else path
            stack += [(child, inner) for child in children]
    return found


def _plain(text: bytes) -> bytes:
    return b" ".join(text.strip(b"\"'").split())
