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
        ("a.py", "A = 1\n@@", "RETRIES = 3\n", "WORKERS = 3\n", "assignments"),
        ("a.py", "__all__ = ('a', 'x'@@)\n", ", 'b'", ", 'c'", "list items"),
        ("a.py", "def test():\n    assert f(1)\n@@", "    assert f(3)\n", "    assert f(2)\n", "assertions"),
        ("a.py", "p.add_argument('-z')\n@@", "p.add_argument('-b')\n", "p.add_argument('-c', type=int)\n", "definitions"),
        ("a.ts", "type K = 'a'@@;\n", " | 'b'", " | 'c'", "alternatives"),
        ("a.ts", "type K =\n  | 'a'@@;\n", "\n  | 'b'", "\n  | 'c'", "alternatives"),
        ("a.json", '[\n  {\n    "a": 1\n  }@@\n]\n', ',\n  {\n    "b": 2\n  }', ',\n  {\n    "c": 3\n  }', "list items"),
        ("a.ts", "type K =\n  | 'z'\n@@", "  | 'b'\n", "  | 'c'\n", "list items"),
        ("a.tsx", "<A\n  z={1}\n@@/>;\n", "  b={2}\n", "  c\n", "keys"),
        ("a.go", "package p\nfunc T() {\n\tz()\n@@}\n", '\tt.Run("b", b)\n', '\tt.Run("c", c)\n', "definitions"),
        ("a.rs", "#[derive(Debug@@)]\nstruct A;\n", ", Clone", ", Eq", "list items"),
        ("a.json", '{\n  "a": {\n    "x": 1\n  }@@\n}\n', ',\n  "b": {\n    "x": 2\n  }', ',\n  "c": {\n    "x": 3\n  }', "keys"),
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
        # Imports go ahead of definitions, and a subsection stays with the section above.
        ("a.py", "import a\n@@", "\n\ndef f(): ...\n", "import b\n", "import b\n\n\ndef f(): ...\n"),
        ("a.md", "## A\n@@", "\n## B\n\nb\n", "\n### More\n\nc\n", "\n### More\n\nc\n\n## B\n\nb\n"),
        # A list stays in one piece.
        ("a.py", "@@x = 1\n", "import a\n\n\n", "import b\n\n\n", "import a\nimport b\n\n\n"),
        ("a.md", "- Z\n@@", "- B\n\n## Fixed\n- X\n", "- C\n", "- B\n- C\n\n## Fixed\n- X\n"),
        ("a.md", "# Log\n@@", "\n## Added\n- A\n\n## Fixed\n- X\n", "\n## Fixed\n- Y\n", "\n## Added\n- A\n\n## Fixed\n- X\n- Y\n"),
        # Releases stand newest first.
        ("a.md", "@@## 1.0\n", "## 1.0.1\n\n- A\n\n", "## Unreleased\n\n- B\n\n", "## Unreleased\n\n- B\n\n## 1.0.1\n\n- A\n\n"),
        ("a.rst", "@@1.0\n---\n", "1.9\n---\n\n", "1.10\n----\n\n", "1.10\n----\n\n1.9\n---\n\n"),
        # A container that both add is kept once.
        ("a.toml", "a = 1\n@@", "\n[dev]\nb = 1\n", "\n[dev]\nc = 1\n", "\n[dev]\nb = 1\nc = 1\n"),
        ("a.rs", "fn f() {}\n@@", *(f"#[cfg(test)]\nmod t {{\n{body}}}\n" for body in ("#[test]\nfn b() {}\n", "#[test]\nfn c() {}\n", "#[test]\nfn b() {}\n#[test]\nfn c() {}\n"))),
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
        ("a.py", "from a import b\n", "from a import (\n    b,\n    d,\n)\n", "from a import b, c\n", "from a import (\n    b,\n    c,\n    d,\n)\n"),
        ("a.ts", "import { a, m } from 'm';\n", "import { m, z } from 'm';\n", "import { a, b, m } from 'm';\n", "import { b, m, z } from 'm';\n"),
        ("a.rs", "use std::io;\n", "use std::{fs, io};\n", "use std::{io, path};\n", "use std::{fs, io, path};\n"),
        ("a.go", 'package p\nimport "a"\n', 'package p\nimport (\n\t"a"\n\t"c"\n)\n', 'package p\nimport (\n\t"a"\n\t"b"\n)\n', 'package p\nimport (\n\t"a"\n\t"b"\n\t"c"\n)\n'),
        ("a.py", "def f():\n    z()\n", "def f():\n" + "    y()\n" * 9, "def f():\n    z()\ndef g(): ...\n", "def f():\n" + "    y()\n" * 9 + "def g(): ...\n"),
        ("a.py", "a: A\nb: B\n", "a: Optional[A]\nb: B\n", "a: A\nb: Optional[B]\n", "a: Optional[A]\nb: Optional[B]\n"),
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
        ("a.py", "class E:\n  A = 1\n", "class E:\n  A = 1\n  B = 2\n", "class E:\n  A = 1\n  C = 2\n", "same place"),
        ("a.toml", "d = [\n]\n", 'd = [\n"b>=1",\n]\n', 'd = [\n"b>=2",\n]\n', "defined twice"),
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
        ("a.yml", "a: [1, 2, 3, 4]\n", "a: [5, 1, 2, 3, 4]\n", "a: [1, 2, 3, 4, 5]\n", "defined twice"),
        ("requirements.txt", "a\n", "a\nb==1\n", "a\nb>=2\n", "defined twice"),
        ("a.py", "def old(): ...\nx\n", "def new(): ...\nx\n", "def old(): ...\nx\nold()\n", "removes 'old'"),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    c()\n", "if a:\n    b()\n", "would not parse"),
        ("a.rs", "#[a]\nfn f() {}\n", "#[a]\n#[b]\nfn f() {}\n", "#[a]\n", "annotated"),
        ("a.md", "- Use tar\n", "- Use zip\n", "- Use tar\n- Log it\n", "added text beside an edit"),
        ("a.txt", "a\n", "a\n<<<<<<< x\n", "b\na\n", "markers"),
        ("a.txt", "\0a\n", "\0b\n", "\0a\nc\n", "binary"),
    ],
)  # fmt: skip
def test_what_needs_judgement_is_declined_with_the_reason(path, base, ours, theirs, why):
    for merged in (explain(base, ours, theirs, path), explain(base, theirs, ours, path)):
        assert merged.text is None
        assert why in merged.reason


@pytest.mark.parametrize(
    "path, template, ours, theirs",
    [
        ("a.py", "class A:\n    a: int\n@@", "    b: int = 0\n", "    c: str\n"),
        ("a.py", "x = 1\n@@", "class B:\n    y = 1\n", "class B:\n    z = 1\n"),
        ("a.py", "x = 1\n@@", "@app.get('/h')\ndef b(): ...\n", "@app.get('/h')\ndef c(): ...\n"),
        ("a.js", "switch (x) {\n@@  case 9: z();\n}\n", "  case 2: break;\n", "  case 3:\n"),
        ("a.js", "x();\n@@", "const { b } = x;\n", "const b = 2;\n"),
        ("a.js", "x();\n@@", "app.use(login);\n", "app.use(serve);\n"),
        ("a.ts", "enum K {\n  A = 1,\n@@}\n", "  B = 2,\n", "  C = 2,\n"),
        ("a.rs", "struct A;\n@@", "impl A { fn n() { a() } }\n", "impl A { fn n() { b() } }\n"),
        ("a.toml", 'd = ["a"@@]\n', ', "b[x]>=1"', ', "b"'),
        ("a.yml", "- id: a\n@@", "- id: b\n  x: 1\n", "- id: b\n  x: 2\n"),
        ("a.yml", "a: 1\n@@", "b:\n  x: 1\n", "b:\n  x: 2\n"),
        ("requirements.txt", "a\n@@", "b\n", "b>=2\n"),
        ("a.md", "@@## 1.0\n", "## 1.1 (May)\n- A\n", "## 1.1 (June)\n- B\n"),
        ("a.md", "@@## 3.0 End\n", "## 1.1 Install\n- A\n", "## 1.2 Use\n- B\n"),
    ],
)  # fmt: skip
def test_additions_that_cannot_stand_together_are_declined(path, template, ours, theirs):
    assert resolve(*both_insert(template, ours, theirs), path) is None
    assert resolve(*both_insert(template, theirs, ours), path) is None


@pytest.mark.parametrize(
    "path, kept, block, addition",
    [
        ("a.py", "class A:\n    x = 1\n", "class B:\n    y = 2\n", "    def f(self): ...\n"),
        ("a.toml", "[a]\nx = 1\n", "[b]\ny = 2\n", "z = 3\n"),
        ("a.yml", "a:\n  x: 1\n", "b:\n  y: 2\n", "  z: 3\n"),
    ],
)
def test_an_addition_to_a_removed_block_does_not_land_in_the_one_above(path, kept, block, addition):
    assert resolve(kept + block, kept, kept + block + addition, path) is None


def test_a_new_method_does_not_land_in_a_function_that_the_other_side_added():
    start = "class A:\n    def a(self):\n"
    base = start + "        pass\n"
    ours = start + "        raise Error\n\n\ndef g():\n    go()\n"
    merged = explain(base, ours, base + "\n    def b(self): ...\n", "a.py")
    assert merged.text is None
    assert "a block that the other closed" in merged.reason


def test_both_sides_fill_in_an_empty_class():
    base, ours, theirs = (
        f"class A:\n    {body}\n" for body in ("pass", "def a(): ...", "def b(): ...")
    )
    assert resolve(base, ours, theirs, "a.py") == "class A:\n    def a(): ...\n    def b(): ...\n"


def test_new_code_in_a_style_that_the_other_side_swept_away_is_declined():
    def tests(names, call):
        return "".join(f"def {name}():\n    app.{call}\n    check(client)\n" for name in names)

    old, new = "client()", "connect(client)"
    merged = explain(tests("abc", old), tests("abc", new), tests("abcd", old), "a.py")
    assert merged.text is None
    assert "replaces every" in merged.reason


def test_sides_that_share_a_patch_which_the_base_lacks_are_declined():
    patch = "log.start_session(user)\nlog.record_origin(host)\n"
    base, ours, theirs = (f"keep()\nx = {x}\ny = {y}\n" for x, y in ("11", "21", "12"))
    assert resolve(base, ours, theirs, "a.py") == "keep()\nx = 2\ny = 2\n"
    assert "share edits" in explain(base, patch + ours, patch + theirs, "a.py").reason


def test_neighbouring_edits_in_a_file_that_one_side_reworked_are_declined():
    old, new = ("".join(f"{call}({n})\n" for n in range(12)) for call in ("draw", "paint"))
    base, ours, theirs = (f"x = {x}\ny = {y}\nkeep()\n" for x, y in ("11", "21", "12"))
    assert resolve(base + old, ours + old, theirs + old, "a.py")
    assert "reworked" in explain(base + old, ours + new, theirs + old, "a.py").reason


def test_forty_replaced_lines_rework_even_a_long_file_but_reformatting_them_does_not():
    def file(x, y, call):
        calls = "".join(call.format(n) for n in range(40))
        return f"x = {x}\ny = {y}\n" + "keep()\n" * 200 + calls

    old, wrapped, new = "draw({})\n", "draw(\n    {},\n)\n", "paint({})\n"
    base, theirs = file(1, 1, old), file(1, 2, old)
    assert "reworked" in explain(base, file(2, 1, new), theirs, "a.py").reason
    assert resolve(base, file("(1)", 1, wrapped), theirs, "a.py") == file("(1)", 2, wrapped)


def test_shared_lines_put_the_base_in_doubt_unless_they_are_boilerplate_in_definitions():
    patch = "- Read settings from the home\n- Stop leaking file handles\n"
    log = both_insert("- Old\n@@", "- Zip\n" + patch, patch + "- Tar\n")
    assert "share edits" in explain(*log, "a.md").reason
    setup = "    client = start_client()\n    client.log_in(admin)\n"
    ours = f"def test_b():\n{setup}    assert client.get('/b').json() == [1, 2]\n"
    theirs = f"def test_c():\n{setup}    with raises(Denied, match=NO):\n        drop(ALL)\n"
    assert resolve(*both_insert("x = 1\n@@", ours, theirs), "a.py") == "x = 1\n" + ours + theirs


def test_neighbouring_edits_that_bring_in_the_same_words_are_declined():
    base, ours = "a = get(1)\nb = put(2)\n", "a = get(1, retry=True)\nb = put(2)\n"
    assert resolve(base, ours, base.replace("2", "2, force=True"), "a.py")
    assert "same job" in explain(base, ours, base.replace("2", "2, retry=True"), "a.py").reason


def test_a_huge_file_is_declined_unread():
    base = "x = 1\n" * 200_000
    merged = explain(base, "import a\n" + base, "import b\n" + base, "a.py")
    assert merged == (None, "too large to settle by rule")
