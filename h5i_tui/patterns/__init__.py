"""Ways for agents to work together. Each is a plain function over the public Conductor."""

from h5i_tui.patterns.assembly import (
    IntegrateOutcome,
    MapReduceOutcome,
    integrate,
    map_reduce,
    pipeline,
)
from h5i_tui.patterns.ballots import (
    Ballot,
    mean_score_verdict,
    median_score_verdict,
    quorum_verdict,
    smaller_diff,
    veto_verdict,
)
from h5i_tui.patterns.contests import (
    ArenaOutcome,
    EnsembleOutcome,
    ReviewCycleOutcome,
    approves,
    arena,
    ensemble,
    merge_reviews,
    review_cycle,
    verify_and_judge,
)
from h5i_tui.patterns.debates import DebateConclusion, DebateOutcome, debate
from h5i_tui.patterns.panel import (
    JudgePanelOutcome,
    ask_with_valid_citations,
    judge_panel,
    render_evidence,
)
from h5i_tui.patterns.ranking import safest_that_passes
from h5i_tui.patterns.repair import failure_review

__all__ = [
    "ArenaOutcome",
    "Ballot",
    "DebateConclusion",
    "DebateOutcome",
    "EnsembleOutcome",
    "IntegrateOutcome",
    "JudgePanelOutcome",
    "MapReduceOutcome",
    "ReviewCycleOutcome",
    "approves",
    "arena",
    "ask_with_valid_citations",
    "debate",
    "ensemble",
    "failure_review",
    "integrate",
    "judge_panel",
    "map_reduce",
    "mean_score_verdict",
    "median_score_verdict",
    "merge_reviews",
    "pipeline",
    "quorum_verdict",
    "render_evidence",
    "review_cycle",
    "safest_that_passes",
    "smaller_diff",
    "verify_and_judge",
    "veto_verdict",
]
