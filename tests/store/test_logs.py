from h5i_tui.model.logline import LogLine
from h5i_tui.model.secrets import Secrets
from h5i_tui.store import logs
from h5i_tui.store.logs import LogWriter, log_files, seal_logs
from h5i_tui.store.repository import Repository
from tests.support.repos import git


def texts(repo):
    files = log_files(Repository.around(repo), "r")
    return [LogLine.parse(line).text for file in files for line in file.read_bytes().splitlines()]


def say(repo, text, secrets=()):
    repository = Repository.around(repo)
    log = LogWriter(repository, "r", Secrets(secrets))
    log.write("a", "work/a#1", "out", text)
    log.close()
    seal_logs(repository, "r")


def fetch(repo, source):
    git(repo, "fetch", "-q", str(source), "refs/h5i/logs/r:refs/h5i/logs/r")


def test_a_log_travels_in_its_ref_and_keeps_its_order_across_clones(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_CHUNK_BYTES", 50)
    git(tmp_path, "clone", "-q", str(repo), "laptop")
    laptop = tmp_path / "laptop"
    say(repo, "one\ntwo\r\nthree")
    fetch(laptop, repo)
    assert texts(laptop) == ["one", "two", "three"]
    say(repo, "four")
    fetch(laptop, repo)
    say(laptop, "five")
    fetch(repo, laptop)
    say(repo, "six")
    assert texts(repo) == ["one", "two", "three", "four", "five", "six"]


def test_each_line_of_a_secret_is_redacted(repo):
    secret = "first-line-of-a-dummy-key\nsecond-line-of-a-dummy-key"
    say(repo, f"key: {secret}", [secret])
    assert texts(repo) == ["key: [redacted]", "[redacted]"]


def test_a_step_past_its_cap_keeps_its_start_and_its_end(repo, monkeypatch):
    monkeypatch.setattr(logs, "HEAD_BYTES", 50)
    monkeypatch.setattr(logs, "TAIL_BYTES", 6)
    log = LogWriter(Repository.around(repo), "r", Secrets())
    for number in range(10, 100):
        log.write("a", "work/a#1", "out", str(number))
    log.end_step("work/a#1")
    gap = "[258 characters are left out]"
    assert texts(repo) == ["10", "11", gap, "98", "99"]
