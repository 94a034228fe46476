"""The message of the commit that lands a candidate."""

import re
import textwrap

from h5i_tui.model.records import Artifact
from h5i_tui.model.state import RunState
from h5i_tui.model.text import safe


def draft_message(state: RunState, artifact: Artifact) -> str:
    """A subject from the task and a body from the summary, for a person to edit."""
    title = state.created.title if state.created else None
    task = safe(str(state.published.get("task") or artifact.task or title or "")).strip()
    sentence = re.split(r"(?<=[.!?])\s|\n", task, maxsplit=1)[0].lstrip("# ").rstrip(".")
    subject = textwrap.shorten(sentence, 72, placeholder="...") or f"Apply {artifact.id}"
    body = [task if subject != task.rstrip(".") else "", _summary(state, artifact)]
    return "\n\n".join(filter(None, [subject[0].upper() + subject[1:], *body]))


def _summary(state: RunState, artifact: Artifact) -> str:
    """A revision's summary says only what changed since the first, so that one comes before it."""
    same_work = [
        one
        for one in state.submissions.values()
        if (one.owner_agent, one.task) == (artifact.owner_agent, artifact.task)
    ]
    summaries = dict.fromkeys(one.summary for one in [*same_work[:1], artifact] if one.summary)
    return safe("\n\n".join(summaries)).strip()


def trailers(run: str, artifact: Artifact) -> str:
    return f"H5i-Run: {run}\nH5i-Submission: {artifact.id}"
