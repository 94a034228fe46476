"""Recognising tests by the conventions of common languages and test runners."""

import re

_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|specs?|e2e|testdata|__snapshots__)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](tests?|spec)\.\w+$"
    r"|[a-z0-9](Tests?|Spec)\.(java|kt|scala|cs|php|swift)$"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|pyproject\.toml|setup\.cfg|tox\.ini|package\.json"
    r"|(jest|vitest|playwright)\.config\.\w+|\.mocharc\.\w+|\.rspec|Cargo\.toml|Makefile)$"
)
_SKIP = re.compile(
    r"\bpytest\.(skip|xfail|importorskip|exit)\b|\bmark\.(skip|skipif|xfail)\b"
    r"|@(unittest\.)?(skip(If|Unless)?|expectedFailure)\b|\b[sS]kipTest\b|\b__test__\s*+=\s*+False"
    r"|\b(it|test|describe|suite|context|this)\.(skip|skipIf|todo|only|fixme|failing|fails)\b"
    r"|\b(x(it|test|describe)|f(it|describe))\s*+\(?\s*+['\"`]|\bskip:\s*+true"
    r"|\b[tb]\.Skip(f|Now)?\(|^\s*+//go:build\s+ignore|#\[ignore\b|@(Disabled|Ignore)\b"
    r"|^\s*+(skip|pending)(\s+['\"]|\s*+$)|\bmarkTestSkipped\b|\bGTEST_SKIP\b"
)
_DESELECTION = re.compile(
    r"--(deselect|ignore(-glob)?|collect-only|passWithNoTests)(?![\w-])|-[km][ =]*\\?['\"]?not\b"
    r"|\b(collect_ignore(_glob)?|norecursedirs|testPathIgnorePatterns)\b"
    r"|\bpytest_(ignore_collect|collection_modifyitems)\b|\bexitstatus\s*+=\s*+0"
    r"|^(?=.*test).*\|\|\s*+(true|exit 0)|^\s*+(auto)?tests?\s*+=\s*+false"
)
_DEFINITION = re.compile(
    r"\s*+(?:(?:async\s+)?def\s+(test\w*)|func\s+(Test\w*)|class\s+(Test\w*)"
    r"|x?(?:it|test)(?:\.\w+)?\s*+\(?\s*+['\"`]([^'\"`]+)"
    r"|(#\[(?:\w+::)?test\b|@Test\b|\[(?:Fact|Test)\]))"
)
_ASSERTION = re.compile(
    r"\bassert|\bexpect\s*+[({]|\.should\b|\bpytest\.(raises|warns)\b|\brequire\.\w+\("
    r"|\bt\.(Error|Fatal|Fail)|\b(EXPECT|ASSERT)_\w+\(|\bAssert\.|\bexit\s+1\b|^\s*+(test|grep|\[) "
)


def is_test_path(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_runner_settings(path: str) -> bool:
    """A file that decides which tests run."""
    return bool(_RUNNER_SETTINGS.search(path))


def skips_a_test(line: str) -> bool:
    return bool(_SKIP.search(line))


def deselects_tests(line: str) -> bool:
    """For a line of a runner's settings."""
    return bool(_DESELECTION.search(line))


def asserts(line: str) -> bool:
    return bool(_ASSERTION.search(line))


def defined_test(line: str) -> str | None:
    """The name of the test that starts here. Where an attribute marks tests, it is the name."""
    found = _DEFINITION.match(line)
    return found[found.lastindex or 0] if found else None
