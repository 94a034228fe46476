"""Settings as people really save them."""

import pytest

from h5i_tui.errors import BadInput
from h5i_tui.settings.files import read_toml
from h5i_tui.settings.operator import Settings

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
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (b"#" * (2 << 20), "larger than 1 MB"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_mistake_is_named_with_its_place(tmp_path, content, cause):
    (path := tmp_path / "config.toml").write_bytes(content)
    with pytest.raises(BadInput, match=f"(?s){cause}"):
        read_toml(path, Settings)
