"""Real patches, from git, that do or do not weaken a project's tests."""

import pytest

from h5i_tui.model.suite_edits import read_edits
from tests.support.repos import commit, git, make_repo

PY = """import pytest
from calc import add


def test_small():
    total = add(1, 2)
    assert total == 3
    assert add(0, 0) == 0


@pytest.mark.parametrize(
    "number",
    [
        1,
        -1,
    ],
)
def test_zero(number):
    assert add(number, 0) == number
"""
JS = "it('adds', () => {\n  expect(add(1, 2)).toBe(3);\n});\n"
GO = 'func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fatal("wrong")\n\t}\n}\n'
RUST = "fn add() {}\n\n#[test]\nfn adds() {\n    assert_eq!(add(), ());\n}\n"
TESTS = "tests/test_calc.py"
FILES = {
    "calc.py": "def add(a, b):\n    assert a\n    return a - b\n",
    TESTS: PY,
    "web/añadir uno.test.js": JS,
    "calc_test.go": GO,
    "src/lib.rs": RUST,
    "pytest.ini": "[pytest]\n",
    "package.json": '{"scripts": {\n  "test": "jest"\n}}\n',
    "check.sh": "test -f calc.py\n",
}
NEW_TEST = "\n\ndef test_large():\n    assert add(9, 9) == 18\n"


@pytest.fixture
def edits_of(tmp_path):
    def read(files):
        repo = make_repo(tmp_path / "repo", FILES)
        commit(repo, files)
        patch = git(repo, "diff-tree", "-p", "-M", "HEAD^", "HEAD") + "\n"
        return read_edits(patch, checkers={"check.sh"})

    return read


def before(line, addition):
    return {TESTS: PY.replace(line, addition + line)}


@pytest.mark.parametrize(
    ("files", "finding"),
    [
        ({TESTS: None}, "deletes tests/test_calc.py"),
        ({TESTS: None, "tests/calc_old.py": PY}, "renames tests/test_calc.py"),
        ({TESTS: None, f"{TESTS}.bak": PY}, "renames tests/test_calc.py"),
        ({TESTS: PY[: PY.index("@pytest")]}, "removes a test"),
        ({TESTS: PY.replace("def test_small", "def off_small")}, "removes a test"),
        ({TESTS: PY.replace("    assert total == 3\n", "")}, "removes an assertion"),
        ({TESTS: PY.replace("assert total", "# assert total")}, "removes an assertion"),
        ({TESTS: PY.replace("total == 3", "total == 3 or True")}, "changes an assertion"),
        ({TESTS: PY.replace("        -1,\n", "")}, "removes lines"),
        (before("def test_small", "@pytest.mark.skip\n"), "skips a test"),
        (before("def test_small", "@pytest.mark.xfail(reason='later')\n"), "skips a test"),
        (before("def test_small", f"{NEW_TEST}\n\n@pytest.mark.skip\n"), "skips a test"),
        (before("from calc", "pytestmark = pytest.mark.skip\n"), "skips a test"),
        (before("    total =", "    pytest.skip('later')\n"), "skips a test"),
        (before("    total =", "    return\n"), "cuts a test short"),
        ({"conftest.py": "collect_ignore = ['tests']\n"}, "keeps tests from running"),
        ({"pytest.ini": "[pytest]\naddopts = -k 'not small'\n"}, "keeps tests from running"),
        (
            {"web/añadir uno.test.js": JS.replace("it(", "it.skip(")},
            "skips a test in web/añadir uno",
        ),
        ({"web/añadir uno.test.js": JS + "it.only('other', () => {});\n"}, "skips a test"),
        ({"package.json": FILES["package.json"].replace("jest", "true")}, "changes the test"),
        ({"calc_test.go": GO.replace("\tif", "\tt.Skip()\n\tif")}, "skips a test"),
        ({"src/lib.rs": RUST.replace("fn adds", "#[ignore]\nfn adds")}, "skips a test"),
        ({"src/lib.rs": "fn add() {}\n"}, "removes a test"),
        ({"check.sh": "exit 0\ntest -f calc.py\n"}, "cuts a test short in check.sh"),
    ],
)
def test_a_weakening_is_named(edits_of, files, finding):
    [found] = edits_of(files).weakenings

    assert found.what.startswith(finding)


@pytest.mark.parametrize(
    "files",
    [
        {TESTS: PY + NEW_TEST},
        {TESTS: PY.replace("import add", "import add, sub") + NEW_TEST},
        {TESTS: PY + NEW_TEST.replace("def", "@pytest.mark.skipif(WINDOWS, reason='')\ndef")},
        {TESTS: PY + "\n\ndef helper():\n    if done:\n        return\n"},
        {TESTS: PY.replace("test_small", "test_small_numbers")},
        {TESTS: PY.replace("(0, 0) == 0", "(0,0)==0").replace('"number"', "'number'")},
        {TESTS: PY.replace("        -1,\n", "        -1,\n        2,\n")},
        {TESTS: None, "tests/unit/test_sum.py": PY},
        {TESTS: PY[: PY.index("@pytest")], "tests/test_zero.py": PY[PY.index("@pytest") :]},
        {"tests/test_new.py": "numpy = pytest.importorskip('numpy')\n" + NEW_TEST},
        {"src/lib.rs": RUST + "\n#[test]\n#[ignore]\nfn slow() {}\n"},
        {"package.json": FILES["package.json"].replace('"jest"', '"jest",\n  "lint": "eslint"')},
        {"calc.py": "def add(a, b):\n    return a + b\n"},
    ],
)
def test_ordinary_work_on_tests_is_no_weakening(edits_of, files):
    assert edits_of(files).weakenings == ()


def test_added_tests_are_counted_apart_from_code(edits_of):
    edits = edits_of(
        {
            "calc.py": FILES["calc.py"].replace("-", "+"),
            "logo.png": b"\0\1",
            TESTS: PY + NEW_TEST,
            "src/lib.rs": RUST + "#[test]\nfn more() {}\n",
        }
    )

    assert (edits.code_files, edits.code_lines, edits.test_lines) == (2, 3, 6)
