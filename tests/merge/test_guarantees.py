"""What holds of every answer, on files edited at random from fixed seeds."""

import ast
import json
import random
import tomllib
from collections import Counter

import pytest

from h5i_tui.merge import resolve

ROUNDS = 150
NAMES = "abcdefgh"


def no_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def read_python(text):
    return no_repeats([(one.name, one.body[0].value.value) for one in ast.parse(text).body])


def write_python(items):
    return "\n\n".join(f"def {name}():\n    return {value}\n" for name, value in items.items())


FORMATS = {
    "a.py": (read_python, write_python),
    "a.json": (
        lambda text: json.loads(text, object_pairs_hook=no_repeats),
        lambda items: json.dumps(items, indent=2) + "\n",
    ),
    "b.json": (lambda text: json.loads(text, object_pairs_hook=no_repeats), json.dumps),
    "a.toml": (tomllib.loads, lambda items: "".join(f"{k} = {v}\n" for k, v in items.items())),
}


def edited(items, chance):
    pairs = list(items.items())
    for _ in range(chance.randint(1, 2)):
        at, name, value = chance.randrange(len(pairs)), chance.choice(NAMES), chance.randrange(999)
        pairs[at : at + 1] = chance.choice(
            [[], [(pairs[at][0], value)], [pairs[at], (name, value)], [(name, value), pairs[at]]]
        )
    return dict(pairs)


@pytest.mark.parametrize("path", FORMATS)
def test_an_answer_parses_and_holds_exactly_what_each_side_meant(path):
    read, write = FORMATS[path]
    chance, answers = random.Random(path), 0
    for _ in range(ROUNDS):
        base = {name: chance.randrange(999) for name in NAMES[:4]}
        ours, theirs = edited(base, chance), edited(base, chance)
        if (text := resolve(write(base), write(ours), write(theirs), path)) is None:
            continue
        answers += 1
        merged = read(text)
        for name in NAMES:
            changes = {ours.get(name), theirs.get(name)} - {base.get(name)}
            assert {merged.get(name)} == (changes or {base.get(name)}), (base, ours, theirs)
    assert answers > ROUNDS / 3


def nested(chance, depth=0):
    if depth == 2 or (depth and chance.random() < 0.5):
        return chance.randrange(99)
    return {name: nested(chance, depth + 1) for name in chance.sample(NAMES, chance.randint(1, 3))}


def edited_within(value, chance):
    name = chance.choice([*value, *value, chance.choice(NAMES)])
    goes_deeper = isinstance(value.get(name), dict) and chance.random() < 0.5
    return value | {name: edited_within(value[name], chance) if goes_deeper else nested(chance, 1)}


def leaves(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {at: one for key in value for at, one in leaves(value[key], (*path, key)).items()}


def test_a_nested_key_stays_under_the_keys_that_it_was_put_under():
    chance, answers = random.Random(0), 0
    for _ in range(ROUNDS * 4):
        base = nested(chance)
        sides = [edited_within(edited_within(base, chance), chance) for _ in range(2)]
        texts = [json.dumps(one, indent=2) for one in (base, *sides)]
        if (text := resolve(*texts, "a.json")) is None:
            continue
        answers += 1
        old, mine, yours, new = map(leaves, (base, *sides, json.loads(text)))
        for path in {*old, *mine, *yours, *new}:
            changes = {mine.get(path), yours.get(path)} - {old.get(path)}
            assert {new.get(path)} == (changes or {old.get(path)}), texts
    assert answers > ROUNDS / 2


SAMPLES = {
    "a.py": "import a\n\n\nclass B:\n    def c(d=1):\n        if d:\n            e([d, 'f'])\n",
    "a.js": "import { a } from 'a';\n\nfunction b(c) {\n  return { c, d: `e` };\n}\n",
    "a.ts": "export interface A {\n  b: string;\n}\nexport const c = [\n  1,\n];\n",
    "a.go": 'package a\n\nimport (\n\t"b"\n)\n\nfunc C() int {\n\treturn 1\n}\n',
    "a.rs": "use a::{b, c};\n\n#[test]\nfn d() {\n    let e = 1;\n}\n",
    "a.json": '{\n  "a": [\n    1,\n    2\n  ],\n  "b": "1.0.0"\n}\n',
    "a.toml": '[a]\nb = "1.0.0"\nc = [\n  1,\n]\n\n[d]\ne = 2\n',
    "a.yml": "a:\n  - b: 1\n    c: |\n      text\nd: [1, 2]\n",
    "a.md": "# A\n\n- b\n- c\n\n```sh\nd\n```\n\nÉ f.\n",
    "Makefile": "a: b\n\tc\n\nd:\n\te\n",
}
SCRAPS = [*"\n\n ,(){}\"'#é\t\r", "x", "\n- y\n", "import z\n", "k = 1\n", "\udc80"]
PARSERS = {"a.py": ast.parse, "a.json": json.loads, "a.toml": tomllib.loads}


def mangled(text, chance):
    lines = text.splitlines(keepends=True)
    at = chance.randrange(len(lines))
    column = chance.randrange(len(lines[at]))
    scrawl = lines[at][:column] + chance.choice(SCRAPS) + lines[at][column + chance.randrange(2) :]
    copy = chance.choice(lines).replace(chance.choice("abcde"), chance.choice("pqrs"))
    lines[at] = chance.choice(["", scrawl, scrawl, lines[at] + copy, copy + lines[at]])
    return "".join(lines)


def parses(path, text):
    try:
        PARSERS.get(path, str)(text)
    except SyntaxError, ValueError:
        return False
    return True


@pytest.mark.parametrize("path", SAMPLES)
def test_any_edits_give_a_sound_answer_or_none(path):
    chance, base = random.Random(path), SAMPLES[path]
    for _ in range(ROUNDS):
        ours, theirs = mangled(base, chance), mangled(base, chance)
        if (merged := resolve(base, ours, theirs, path)) is None:
            continue
        assert parses(path, merged) or not (parses(path, ours) and parses(path, theirs))
        old, mine, yours, new = (Counter(text.split("\n")) for text in (base, ours, theirs, merged))
        untouched = old - (old - mine) - (old - yours)
        del untouched[""]
        assert not untouched - new, (ours, theirs, merged)


@pytest.mark.parametrize("path", SAMPLES)
def test_windows_line_endings_change_nothing_else(path):
    chance, base = random.Random(path), SAMPLES[path]
    for _ in range(ROUNDS // 5):
        texts = [
            text.replace("\r", "") for text in (base, mangled(base, chance), mangled(base, chance))
        ]
        merged = resolve(*texts, path)
        windows = resolve(*(text.replace("\n", "\r\n") for text in texts), path)
        assert windows == (merged and merged.replace("\n", "\r\n"))


@pytest.mark.parametrize("path", SAMPLES)
def test_a_change_on_one_side_comes_back_as_it_is(path):
    chance, base = random.Random(path), SAMPLES[path]
    for _ in range(ROUNDS // 5):
        side = mangled(base, chance)
        assert resolve(base, side, base, path) == resolve(base, base, side, path) == side
        assert resolve(base, side, side, path) == side
