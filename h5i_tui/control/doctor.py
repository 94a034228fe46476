"""What this host can do, and whether a project's commands work in a sandbox."""

import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

import anyio

from h5i_tui.errors import BadInput
from h5i_tui.model.logline import LogKind
from h5i_tui.model.secrets import Secrets
from h5i_tui.model.text import one_line
from h5i_tui.runtimes.describe import RuntimeReport, describe_runtimes
from h5i_tui.sandbox.access import TIERS, Tier
from h5i_tui.sandbox.diagnosis import limits_of
from h5i_tui.sandbox.hosts import remembered_hosts, remembered_hosts_file
from h5i_tui.sandbox.overlays import find_mounter
from h5i_tui.sandbox.tiers import available_tiers, choose_tier, install_command, obstacle
from h5i_tui.sandbox.workspace import CheckResult, Workspace, project_problems, remove_workspace
from h5i_tui.settings.operator import Settings
from h5i_tui.settings.places import state_directory
from h5i_tui.settings.project import PROJECT_FILE, ProjectSettings
from h5i_tui.store.git import git

TRIAL_SECONDS = 30 * 60
_KEPT_LINES = 5000
_SHOWN_LINES = 12
_MEANINGS = {
    "supervised": "own files, processes and network; only allowed hosts",
    "process": "own files; agents' network is open",
    "workspace": "unconfined; only when asked for by name",
}


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "missing", "failed"]
    """Only `failed` stands in the way of a run; something `missing` has an alternative."""
    subject: str
    summary: str
    details: tuple[str, ...] = ()


def host_findings() -> Iterator[Finding]:
    if shutil.which("git"):
        yield Finding("ok", "git", git(Path("/"), "version").removeprefix("git version "))
    else:
        yield Finding("failed", "git", "not installed", (f"Run: {install_command('git')}",))
    available = available_tiers()
    for tier in TIERS:
        if found := obstacle(tier):
            yield Finding("missing", tier, found.problem, (found.remedy,))
        else:
            default = " (the default)" if tier == available[0] != "workspace" else ""
            limits = tuple(filter(None, [limits_of(tier) if default else None]))
            yield Finding("ok", tier, _MEANINGS[tier] + default, limits)
    if "supervised" in available and find_mounter(_scratch()):
        yield Finding("ok", "overlays", "dependency folders are shared, and writes stay private")
    else:
        needs = "Overlays need 'supervised', Linux 5.11, and a home that is not on NFS."
        yield Finding(
            "note", "overlays", "dependency folders are copied for each sandbox", (needs,)
        )


def agent_findings(settings: Settings) -> Iterator[Finding]:
    return map(_agent_finding, describe_runtimes(settings))


def _agent_finding(report: RuntimeReport) -> Finding:
    if report.problem:
        return Finding("missing", report.name, report.problem, (report.remedy or "",))
    facts = {
        "paid by": report.account,
        "gets your": ", ".join(report.brought),
        "left out": ", ".join(report.left_out),
    }
    details = [f"{label}: {value}" for label, value in facts.items() if value]
    summary = "  ".join(one_line(part, 100) for part in (report.version, report.program) if part)
    return Finding("ok", report.name, summary, (*details, *report.notes))


def project_findings(
    root: Path, settings: Settings, project: ProjectSettings, isolation: str | None, *, trial: bool
) -> Iterator[Finding]:
    if not (base := git(root, "rev-parse", "-q", "--verify", "HEAD", ok=(0, 1))):
        yield Finding("failed", "repository", "it has no commit yet", ("Make a first commit.",))
        return
    yield Finding("ok", "repository", str(root))
    yield from (Finding("missing", "files", problem) for problem in project_problems(root, base))
    if hosts := remembered_hosts(root):
        yield Finding(
            "note", "hosts", ", ".join(hosts), (f"Kept in {remembered_hosts_file(root)}",)
        )
    if not (project.verify or project.setup or project.services):
        is_there = (root / PROJECT_FILE).exists()
        remedy = 'Set verify = "your test command" in it' if is_there else "Run: h5i-tui init"
        yield Finding("note", "verify", f"{PROJECT_FILE} names no command", (remedy,))
    elif trial:
        try:
            tier = choose_tier(isolation)
        except BadInput as error:
            yield Finding("failed", "verify", str(error), (error.remedy,))
            return
        yield Finding("note", "verify", f"trying the last commit in a {tier} sandbox...")
        yield _try_project(root, base, settings, project, tier)


def _try_project(
    root: Path, base: str, settings: Settings, project: ProjectSettings, tier: Tier
) -> Finding:
    directory = Path(mkdtemp(dir=_scratch()))
    workspace = Workspace(root, directory, base, settings.sandbox, project)
    secrets = Secrets(workspace.secrets)
    lines: deque[tuple[LogKind, str]] = deque(maxlen=_KEPT_LINES)

    def log(kind: LogKind, line: str) -> None:
        lines.append((kind, secrets.redact_text(line)[:2000]))

    async def check() -> CheckResult:
        argv = ["sh", "-c", project.verify or ""]
        return await workspace.run_check(
            base, argv, tier, timeout=TRIAL_SECONDS, log=log, on_refused=lambda _: None
        )

    try:
        result = anyio.run(check)
        if result.exit_code == 0:
            return Finding("ok", "verify", f"`{project.verify or project.setup}` passes")
        causes = workspace.likely_causes(list(lines), tier)
    finally:
        remove_workspace(directory)
    output = [f"| {line}" for kind, line in lines if kind in ("out", "err", "info")][-_SHOWN_LINES:]
    advice = [f"Likely cause: {cause}" for cause in causes]
    unexplained = "Nothing points at the sandbox. Does it pass in a fresh clone?"
    summary = result.failure or f"`{project.verify}` exited with status {result.exit_code}"
    return Finding("failed", "verify", summary, (*output, *(advice or [unexplained])))


def _scratch() -> Path:
    """Beside the real checkouts, so that it is the same file system that gets tried."""
    folder = state_directory() / "doctor"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
