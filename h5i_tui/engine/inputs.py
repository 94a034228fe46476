"""The digest of what a score passed to a step, and the words for when it has changed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from shlex import quote
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from h5i_tui.errors import BadInput, Diverged
from h5i_tui.model.records import Artifact
from h5i_tui.model.steps import Step

_PREVIEW = 400


class Inputs(NamedTuple):
    digest: str = ""
    previews: dict[str, str] | None = None
    artifacts: tuple[str, ...] = ()
    """The ids of the artifacts among them."""


NO_INPUTS = Inputs()


def digest_inputs(named: Mapping[str, Any]) -> Inputs:
    """An input left at None is not counted, so a new optional argument disturbs no old run."""
    artifacts: list[str] = []

    def simplify(value: Any) -> Any:
        if isinstance(value, Artifact):
            artifacts.append(value.id)
            return value.id
        if isinstance(value, set | frozenset):  # Their order differs from process to process.
            return sorted(map(canonical, value))
        if isinstance(value, BaseModel):
            return value.model_dump()
        if is_dataclass(value) and not isinstance(value, type):
            return asdict(value)
        return to_jsonable_python(value, bytes_mode="hex")

    def canonical(value: Any) -> str:
        return json.dumps(value, default=simplify, sort_keys=True, ensure_ascii=False)

    try:
        texts = {name: canonical(value) for name, value in named.items() if value is not None}
    except (TypeError, ValueError) as error:
        raise BadInput(
            f"A step's inputs cannot be written as JSON: {error}",
            remedy="Pass JSON values, pydantic models or artifacts.",
        ) from None
    whole = "\0".join(f"{name}={texts[name]}" for name in sorted(texts))
    return Inputs(
        _hash(whole)[:20] if texts else "",
        {name: _preview(text) for name, text in texts.items()} or None,
        tuple(artifacts),
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _preview(text: str) -> str:
    if len(text) > _PREVIEW:
        # Cut between words: half a credential would get past redaction.
        start, end = text[: _PREVIEW // 2].rpartition(" ")[0], text[-_PREVIEW // 2 :]
        text = f"{start} … {end.partition(' ')[2]} ({len(text):,} characters, {_hash(text)[:8]})"
    return text.encode(errors="replace").decode()


def changed_inputs(run: str, recorded: Step, now: Inputs) -> Diverged:
    before, after = recorded.inputs or {}, now.previews or {}
    changes = [
        _show_change(name, before.get(name, "(not given)"), after.get(name, "(not given)"))
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]
    return diverged(
        f"Step {recorded.key} was recorded with other inputs than the score gives it now."
        + "".join(changes),
        run,
        recorded.key,
    )


def _show_change(name: str, before: str, after: str) -> str:
    differing = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    skip = max(0, next(differing, 0) - 40)
    lead = "…" if skip else ""
    return f"\n  {name} was: {lead}{before[skip:]}\n  {name} now: {lead}{after[skip:]}"


def diverged(problem: str, run: str, key: str) -> Diverged:
    return Diverged(
        problem,
        remedy=f"To keep the earlier steps and go on differently: h5i-tui fork {run} "
        f"--at {quote(key)} --as NEW. Or restore the score, guard the change with "
        "`await c.patched(...)`, or use a new run id.",
    )
