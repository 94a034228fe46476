"""Settings as people really save them."""

import pytest

from h5i_tui.control.manifest import ManifestFile
from h5i_tui.errors import BadInput
from h5i_tui.settings.files import MOST_PROBLEMS, read_toml
from h5i_tui.settings.operator import Settings, load_settings
from h5i_tui.settings.places import config_file
from h5i_tui.settings.project import ProjectSettings

CLEAN = "quiet_after = 60\n[budget]\ncost_usd = 5\n"


def test_a_file_from_a_windows_editor_reads_the_same(tmp_path):
    (path := tmp_path / "config.toml").write_bytes(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"))
    settings = read_toml(path, Settings)
    assert (settings.quiet_after, settings.budget.cost_usd) == (60, 5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("= 5", "=\u00a05").encode(), "line 3.*no-break space"),
        ("notify = [“beep”]".encode(), "line 1.*left double quotation mark"),
        (CLEAN.replace("cost_usd", "cost").encode(), "budget.cost: .*Did you mean 'cost_usd'"),
        (CLEAN.replace("5", "-5").encode(), "budget.cost_usd: .*greater than 0"),
        (CLEAN.replace("cost_usd", "COST_USD").encode(), "Did you mean 'cost_usd'"),
        (b"cost_usd = 5", r"cost_usd: unknown key. It belongs under \[budget\]"),
        (b"[budget]\nquiet_after = 5", "budget.quiet_after: .*belongs at the top"),
        (b"[budget]\nturns = false", "budget.turns: .*a number"),
        (b"[budget]\ncost_usd = inf", "budget.cost_usd: .*finite"),
        (b"[budget]\ntokens = '2M'", "budget.tokens: it must be a whole number, with no"),
        (b"[budget]\ncost_usd = '$5'", "budget.cost_usd: it must be a number, with no"),
        (b"[runtimes.a.env]\nDEBUG = true", "DEBUG: it must be one piece of text, in quotes"),
        (b"[runtimes.a]\nscripted = ''", "scripted: it must be true or false"),
        (b"notify = 'beep'", "notify: it must be a list"),
        (b"[sharing]\nsigning_key = '~no-such-user/key'", "signing_key: there is no file"),
        (f"```toml\n{CLEAN}```".encode(), "line 1.*Markdown fence"),
        (b'notify = ["C:\\Users"]', "line 1.*single quotes"),
        (b"quiet_after = " + b"9" * 5000, "not valid TOML"),
        (f"{CLEAN}# café".encode("latin-1"), "line 4.*Save it as UTF-8"),
        (("#" + "é" * (1 << 19)).encode(), "larger than 1 MB"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (b"#" * (2 << 20), "larger than 1 MB"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_mistake_is_named_with_its_place(tmp_path, content, cause):
    (path := tmp_path / "config.toml").write_bytes(content)
    with pytest.raises(BadInput, match=f"(?s){cause}"):
        read_toml(path, Settings)


@pytest.mark.parametrize("line", ["rounds = '2'", "gate = 'true'"])
def test_a_quoted_number_or_flag_is_blamed_on_its_quotes(tmp_path, line):
    (path := tmp_path / "team.toml").write_text(line)
    with pytest.raises(BadInput, match="with no quotes"):
        read_toml(path, ManifestFile)


@pytest.mark.parametrize(
    ("model", "key"),
    [
        (ProjectSettings, "verify"),
        (ProjectSettings, "setup"),
        (ProjectSettings, "services.db.command"),
        (ManifestFile, "verify_cmd"),
    ],
)
def test_a_command_pasted_with_a_space_that_is_none_is_refused(tmp_path, model, key):
    (path := tmp_path / "file.toml").write_text(f'{key} = "make\u00a0test"')
    with pytest.raises(BadInput, match=f"{key}: it has a no-break space after 'make'"):
        read_toml(path, model)

    path.write_text(f"{key} = \"grep 'a\u00a0b' café.txt\"")
    read_toml(path, model)


def test_a_file_of_nothing_but_unknown_keys_gets_a_short_message(tmp_path):
    (path := tmp_path / "config.toml").write_text("".join(f"k{n} = 1\n" for n in range(20_000)))
    with pytest.raises(BadInput) as refusal:
        read_toml(path, Settings)
    assert str(refusal.value).count("unknown key") == MOST_PROBLEMS


def test_a_link_to_settings_that_have_moved_does_not_mean_the_defaults(tmp_path):
    config_file().parent.mkdir(parents=True)
    config_file().symlink_to(tmp_path / "dotfiles/config.toml")
    with pytest.raises(BadInput, match="Cannot read"):
        load_settings()
