"""What the resolver settles, and what it leaves to an agent."""

# ruff: noqa: E501 (a case reads best on one line)

import pytest

from h5i_tui.merge import explain, resolve


def both_insert(template, ours, theirs):
    """Base, ours and theirs, for two insertions at the @@ in the template."""
    return [template.replace("@@", text) for text in ("", ours, theirs)]


@pytest.mark.parametrize(
    "path, template, ours, theirs, kind",
    [
        ("a.py", "import os\n@@\nx = 1\n", "import re\n", "import sys\n", "imports"),
        ("a.py", "from a import b@@\n", ", c", ", d", "imports"),
        ("a.py", "def a(): ...\n@@", "\n\ndef b():\n    pass\n", "\n\ndef c():\n    pass\n", "definitions"),
        ("a.py", "@@@test\ndef a(): ...\n", "@test\ndef b(): ...\n\n", "@test\ndef c(): ...\n\n", "definitions"),
        ("a.py", "A = [\n    'z',\n@@]\n", "    'b',\n", "    'a',\n", "list items"),
        ("a.py", "class A:\n    def f(self):\n        go()\n@@", "        self.b = 1\n", "        self.c = 2\n", "assignments"),
        ("a.py", "def f(a@@): ...\n", ", b=1", ", c=2", "parameters"),
        ("a.js", "import { a@@ } from 'm';\n", ", b", ", c", "imports"),
        ("a.js", "it('a', f);\n@@", "it('b', g);\n", "it('c', h);\n", "definitions"),
        ("a.ts", "interface A {\n  a: 1;\n@@}\n", "  b: 2;\n", "  c: 3;\n", "definitions"),
        ("a.go", 'package p\n\nimport (\n\t"a"\n@@)\n', '\t"b"\n', '\t"c"\n', "imports"),
        ("a.go", "package p\n@@", "\nfunc (a A) F() {\n\tx()\n}\n", "\nfunc (b B) F() {\n\ty()\n}\n", "definitions"),
        ("a.rs", "fn f() { try!(g()); }\n@@", "\n#[test]\nfn b() {}\n", "\n#[test]\nfn c() {}\n", "definitions"),
        ("a.rs", "fn f() {\n  match x {\n@@    _ => 0,\n  }\n}\n", "    A => 1,\n", "    B => 2,\n", "cases"),
        ("a.json", '{\n  "a": 1@@\n}\n', ',\n  "b": 2', ',\n  "c": {}', "keys"),
        ("a.json", '{"a": 1@@}', ', "b": 2', ', "c": 2', "keys"),
        ("a.toml", "[a]\nx = 1\n@@", "y = 2\n", "\n[b]\ny = 3\n", "keys"),
        ("a.yml", "a:\n  x: 1\n@@b: 2\n", "  y:\n    - 1\n", "  z: 3\n", "keys"),
        ("CHANGELOG.md", "## Next\n\n- Old\n@@\n## 1.0\n", "- Zip files\n", "- Add tar\n", "entries"),
        ("NEWS", "* Old\n@@", "* Zip files,\n  at last\n", "* Add tar\n", "entries"),
        ("README.md", "# A\n@@", "\n## Use\n\nRun it.\n", "\n## Help\n\nAsk.\n", "sections"),
        (".gitignore", "build\n@@", "dist\n", "node_modules\n", "entries"),
        ("A.java", "import a.A;\n@@class A {}\n", "import b.B;\n", "import c.C;\n", "imports"),
    ],
)  # fmt: skip
def test_what_both_sides_add_at_one_place_is_kept(path, template, ours, theirs, kind):
    merged = explain(*both_insert(template, ours, theirs), path)
    assert merged == (template.replace("@@", ours + theirs), f"{kind} joined")


@pytest.mark.parametrize(
    "path, template, ours, theirs, merged",
    [
        # Sorted lines stay sorted, and a line that both add is kept once.
        ("a.py", "import a\n@@", "import c\nimport d\n", "import b\nimport d\n", "import b\nimport c\nimport d\n"),
        # What continues a block stays inside it.
        ("a.py", "def f():\n    a()\n@@", "\n\ndef g(): ...\n", "    b()\n", "    b()\n\n\ndef g(): ...\n"),
        ("a.toml", "[a]\n@@", "\n[b]\ny = 1\n", "x = 2\n", "x = 2\n\n[b]\ny = 1\n"),
        ("a.md", "- Old\n@@", "\n## Fixed\n- A leak\n", "- New\n", "- New\n\n## Fixed\n- A leak\n"),
        # A heading that both add is kept once.
        ("a.md", "# Log\n\n@@## 1\n", "## Next\n\n- Zip\n\n", "## Next\n\n- Tar\n\n", "## Next\n\n- Zip\n- Tar\n\n"),
        ("a.py", "@@x = 1\n", "from a import b\n", "from a import b, c\n", "from a import b, c\n"),
        ("a.py", "from a import b@@\n", ", c, d", ", d", ", c, d"),
        ("a.json", "{@@}\n", '\n  "a": 1\n', '\n  "b": 2\n', '\n  "a": 1,\n  "b": 2\n'),
        ("a.py", "x = [@@]\n", "1", "2", "1, 2"),
        ("a.py", "x = [@@9]\n", "1, ", "2, ", "1, 2, "),
        ("a.py", "a()\n@@", "b()\n", "b()\nc()\n", "b()\nc()\n"),
    ],
)  # fmt: skip
def test_additions_go_where_a_person_would_put_them(path, template, ours, theirs, merged):
    assert resolve(*both_insert(template, ours, theirs), path) == template.replace("@@", merged)


@pytest.mark.parametrize(
    "path, base, ours, theirs, merged",
    [
        ("a.txt", "one cat\ntwo dogs\n", "one cow\ntwo dogs\n", "one cat\nten dogs\n", "one cow\nten dogs\n"),
        ("a.py", "f(a=1, b=2)\n", "f(a=3, b=2)\n", "f(a=1, b=4)\n", "f(a=3, b=4)\n"),
        ("a.json", '{\n"a": 1\n}\n', '{\n"a": 5\n}\n', '{\n"a": 1,\n"b": 2\n}\n', '{\n"a": 5,\n"b": 2\n}\n'),
        ("a.toml", 'version = "1.0.0"\n', 'version = "1.1.0rc1"\n', 'version = "1.0.1"\n', 'version = "1.1.0rc1"\n'),
        ("requirements.txt", "a==1.2\n", "a==1.9\n", "a==1.10\n", "a==1.10\n"),
        ("a.py", "x = f('a',1)\n", 'x = f(\n    "a",\n    1,\n)\n', "x = f('a',2)\n", "x = f('a',2)\n"),
        ("a.py", "if a:\n  b(1)\n  c()\n", "if a:\n    b(1)\n    c()\n", "if a:\n  b(2)\n  d()\n  c()\n", "if a:\n    b(2)\n    d()\n    c()\n"),
        ("a.json", '{"a": 1, "b": 2}\n', '{\n  "a": 1,\n  "b": 2\n}\n', '{"a": 1, "b": 3}\n', '{"a": 1, "b": 3}\n'),
        ("a.py", "f()\n", "f(a.b)\n", "f(a.b.c)\n", "f(a.b.c)\n"),
        ("a.txt", "a\nb\n", "a\r\nb\r\n", "a\nc\n", "a\r\nc\r\n"),
        ("a.py", "\ufeffimport m", "\ufeffimport a\nimport m", "\ufeffimport b\nimport m", "\ufeffimport a\nimport b\nimport m"),
        ("a.md", "x\r\n\n- a\n", "x\r\n\n- a\n- b\r\n", "x\r\n\n- a\n- c\n", "x\r\n\n- a\n- b\r\n- c\n"),
    ],
)  # fmt: skip
def test_independent_edits_are_both_kept_whichever_side_made_them(path, base, ours, theirs, merged):
    assert resolve(base, ours, theirs, path) == merged
    assert resolve(base, theirs, ours, path) == merged


@pytest.mark.parametrize(
    "path, base, ours, theirs, why",
    [
        ("a.py", "x = 1\n", "x = 2\n", "x = 3\n", "same place"),
        ("a.py", "ratio = 1.5\n", "ratio = 1.6\n", "ratio = 1.7\n", "same place"),
        ("a.yml", "host: 10.0.0.1\n", "host: 10.0.0.2\n", "host: 10.0.0.3\n", "same place"),
        ("a.toml", 'version = "1.2.0"\n', 'version = "1.1.0"\n', 'version = "1.3.0"\n', "same place"),
        ("a.py", "x = a + b\n", "x = c + b\n", "x = a + d\n", "same place"),
        ("a.py", "a()\nb(1)\n", "a()\n", "a()\nb(2)\n", "same place"),
        ("a.py", "a()\n", "a()\nsave()\n", "a()\nclose()\n", "same place"),
        ("a.py", "f(a)\n", "f(a, b)\n", "f(a, c)\n", "same place"),
        ("a.py", "a()\n", "a()\nrate = 2\n", "a()\ntax = rate\n", "same place"),
        ("a.py", "A = 1\n", "A = 1\nB = 2\n", "A = 1\nC = 2\n", "same place"),
        ("a.toml", "d = [\n]\n", 'd = [\n"b>=1",\n]\n', 'd = [\n"b>=2",\n]\n', "same place"),
        ("a.yml", "- " * 3000 + "a\nb\n", "- " * 3000 + "a\nc\n", "- " * 3000 + "d\nb\n", "too deeply"),
        ("a.py", "f(a.b, c)\nf, c\n", "g(a.b, c)\nf, c\n", "f(a.b)\nf, c\n", "same place"),
        ("a.md", "# Log\n", "# Log\n## 1.1\n- A\n", "# Log\n## 2.0\n- B\n", "same place"),
        ("a.py", "f()\n", "f(a.b)\n", "f(not a.b)\n", "same place"),
        ("a.py", "x = 1\n", "x = 2\n", "x = 2 * y\n", "same place"),
        ("a.sh", "a\n", "a\nb\n", "a\nc\n", "same place"),
        # White space that means something is no reformatting.
        ("a.py", "s = 'a b'\n", "s = 'a  b'\n", "s = 'c'\n", "same place"),
        ("a.py", "if a:\n    b()\nc(1)\n", "if a:\n    b()\n    c(1)\n", "if a:\n    b()\n", "same place"),
        ("a.py", "x = (a)\n", "x = (a,)\n", "x = b\n", "same place"),
        ("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\nd()\n", "indented"),
        ("a.py", "x = 1\n", "x = 1\ndef f(): a()\n", "x = 1\ndef f(): b()\n", "'f' would be defined twice"),
        ("a.py", "x\ny\nz\n", "def f(): a()\nx\ny\nz\n", "x\ny\nz\ndef f(): b()\n", "defined twice"),
        ("a.py", "x\n", "from a import f\nx\n", "from b import f\nx\n", "defined twice"),
        ("a.json", '{"a": 1}', '{"a": 1, "b": 2}', '{"a": 1, "b": 3}', "defined twice"),
        ("a.yml", "a: 1\n", "a: 1\nb: 2\n", "a: 1\n'b': 3\n", "defined twice"),
        ("requirements.txt", "a\n", "a\nb==1\n", "a\nb>=2\n", "defined twice"),
        ("a.py", "def old(): ...\nx\n", "def new(): ...\nx\n", "def old(): ...\nx\nold()\n", "removes 'old'"),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    c()\n", "if a:\n    b()\n", "would not parse"),
        ("a.rs", "#[a]\nfn f() {}\n", "#[a]\n#[b]\nfn f() {}\n", "#[a]\n", "annotated"),
        ("a.txt", "a\n", "a\n<<<<<<< x\n", "b\na\n", "markers"),
        ("a.txt", "\0a\n", "\0b\n", "\0a\nc\n", "binary"),
    ],
)  # fmt: skip
def test_what_needs_judgement_is_declined_with_the_reason(path, base, ours, theirs, why):
    for merged in (explain(base, ours, theirs, path), explain(base, theirs, ours, path)):
        assert merged.text is None
        assert why in merged.reason


def test_a_huge_file_is_declined_unread():
    base = "x = 1\n" * 200_000
    merged = explain(base, "import a\n" + base, "import b\n" + base, "a.py")
    assert merged == (None, "too large to settle by rule")
