import json
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st

from h5i_tui.flows.check import check_flow, check_flow_file
from h5i_tui.flows.spec import json_schema
from h5i_tui.settings.operator import Settings, load_settings
from tests.support.flows import EXAMPLES, agent, bare, boss, example, spec

A, B, C, D = map(agent, "abcd")
JUDGE = agent("j", "yes", "no")
FAN, MEET, ROUTE = bare("p", "parallel"), bare("m", "join"), bare("r", "router")
SECTION = ("p a", "p b", "a m", "b m")
REGISTRY = """
[tools.mcp.docs]
url = "http://127.0.0.1:1/mcp"
tools = ["search"]
[tools.a2a.far]
url = "http://127.0.0.1:1"
skills = ["draft"]
"""


def check(document):
    return check_flow(json.dumps(document), load_settings())


def faults(document):
    return {(".".join(map(str, one.loc)), one.code) for one in check(document).errors}


def fan_of(width):
    names = [f"b{n}" for n in range(width)]
    edges = [edge for name in names for edge in (f"p {name}", f"{name} m")]
    return spec("fan_out_fan_in", [FAN, *map(agent, names), MEET], *edges)


def chain_of(length):
    edges = [f"n{n} n{n + 1}" for n in range(length - 1)]
    return spec("pipeline", [agent(f"n{n}") for n in range(length)], *edges)


def nested_loops(depth):
    judges = [agent(f"j{n}", "yes", "no") for n in range(depth)]
    onward = [f"j{n} j{n + 1} yes" for n in range(depth - 1)]
    back = [f"j{n} a no 5" for n in range(depth)]
    return spec("critic_loop", [A, *judges], "a j0", *onward, *back)


def hierarchy(depth):
    bosses = [boss(f"s{n}", f"s{n + 1}") for n in range(depth)]
    return spec("supervisor", [*bosses, agent(f"s{depth}")])


ONE_FAULT = [
    (chain_of(31), "nodes", "too_many_nodes"),
    (spec("pipeline", []), "nodes", "no_first_node"),
    (spec("pipeline", [A, A]), "nodes.1.id", "duplicate_id"),
    (spec("pipeline", [A, B], "a b", "a b"), "edges.1", "duplicate_edge"),
    (spec("pipeline", [A], "a ghost"), "edges.0.to", "unknown_node"),
    (spec("pipeline", [A], "a a"), "edges.0", "self_edge"),
    (spec("router", [A, B], "a b yes"), "edges.0.when", "when_without_labels"),
    (spec("router", [JUDGE, A], "j a maybe"), "edges.0.when", "unknown_label"),
    (spec("router", [JUDGE, A, B], "j a no", "j b no"), "edges.1.when", "duplicate_when"),
    (spec("router", [JUDGE, A, B], "j a no", "j b"), "edges.1.when", "missing_when"),
    (spec("pipeline", [agent("a", "x", "x")]), "nodes.0.output.labels", "duplicate_label"),
    (spec("router", [A, ROUTE, B], "a r", "r b yes"), "nodes.1", "bad_router"),
    (spec("router", [JUDGE, ROUTE, B], "j r no", "r b yes"), "edges.0", "bad_router"),
    (spec("router", [ROUTE, JUDGE], "r j yes", "j r - 2"), "nodes.0", "bad_router"),
    (spec("pipeline", [A, B, C], "a b", "a c"), "edges.1.from", "fan_out"),
    (fan_of(1), "nodes.0", "too_many_branches"),
    (fan_of(7), "nodes.0", "too_many_branches"),
    (spec("debate", [FAN, A, B, MEET], *SECTION[:3]), "nodes.2", "bad_join"),
    (spec("pipeline", [A, MEET], "a m"), "nodes.1", "bad_join"),
    (
        spec("debate", [FAN, A, B, MEET, bare("n", "join")], *SECTION[:3], "b n"),
        "nodes.0",
        "bad_join",
    ),
    (
        spec("debate", [JUDGE, FAN, A, B, MEET], *SECTION, "j p yes", "j m no"),
        "nodes.4",
        "bad_join",
    ),
    (
        spec("debate", [JUDGE, FAN, A, B, MEET], *SECTION, "j p yes", "j a no"),
        "nodes.2",
        "bad_branch",
    ),
    (spec("debate", [FAN, A, MEET], "p a", "p m", "a m"), "nodes.0", "bad_branch"),
    (
        spec(
            "debate",
            [FAN, A, bare("b", "parallel"), C, D, MEET],
            *SECTION[:3],
            "b c",
            "b d",
            "c m",
            "d m",
        ),
        "nodes.2",
        "nested_fan_out",
    ),
    (
        spec("debate", [FAN, A, B, MEET, JUDGE], *SECTION, "m j", "j p no 2"),
        "edges.5",
        "loop_around_parallel",
    ),
    (
        spec("debate", [FAN, A, B, MEET, JUDGE], *SECTION, "m j", "j a no 2"),
        "edges.5",
        "loop_around_parallel",
    ),
    (spec("critic_loop", [A, JUDGE], "j a no", "a j"), "edges.0", "unbounded_cycle"),
    (spec("critic_loop", [A, B], "a b", "b a - 2"), "edges.1.when", "missing_when"),
    (spec("router", [JUDGE, A], "j a no 2"), "edges.0.max_iterations", "cap_on_forward_edge"),
    (
        spec("critic_loop", [A, JUDGE], "a j", "j a no 6"),
        "edges.1.max_iterations",
        "cap_out_of_range",
    ),
    (
        spec("critic_loop", [A, JUDGE], "a j", "j a no 0"),
        "edges.1.max_iterations",
        "cap_out_of_range",
    ),
    (nested_loops(3), "edges.3", "loop_too_deep"),
    (spec("supervisor", [boss("s", "ghost")]), "nodes.0.children.0", "unknown_node"),
    (
        spec("supervisor", [boss("s", "h"), bare("h", "human_approval") | {"prompt": "?"}], "s h"),
        "nodes.0.children.0",
        "child_not_agent",
    ),
    (
        spec("supervisor", [boss("s", "a"), boss("t", "a"), A], "s t"),
        "nodes.1.children.0",
        "child_has_two_parents",
    ),
    (spec("supervisor", [boss("s", "a"), A], "s a"), "edges.0.to", "child_has_edges"),
    (spec("supervisor", [boss("s", "j"), JUDGE]), "nodes.1.output", "child_has_labels"),
    (hierarchy(4), "nodes.3.children", "too_deep"),
    (spec("pipeline", [agent("a", model="gpt-5")]), "nodes.0.model", "model_not_allowed"),
    (spec("pipeline", [agent("a", tools=["catalog:clock"])]), "nodes.0.tools.0", "unknown_tool"),
    (spec("pipeline", [A], budgets={"timeout_s": 10**6}), "budgets.timeout_s", "over_ceiling"),
    (
        spec("pipeline", [A, B], edges=[{"from": "a", "to": "b", "screen": True}]),
        "edges.0.screen",
        "not_supported",
    ),
    (spec("pipeline", [JUDGE, A], "j a yes"), "pattern", "pattern_mismatch"),
    *[
        (spec(pattern, [A]), "pattern", "pattern_mismatch")
        for pattern in (
            "router",
            "critic_loop",
            "fan_out_fan_in",
            "supervisor",
            "debate",
            "map_reduce",
        )
    ],
    (spec("handoff", [JUDGE, A], "j a yes"), "pattern", "invalid"),
    (spec("pipeline", [A], spec_version=2, novelty=1), "spec_version", "newer_version"),
    (spec("pipeline", [agent("a", prompt="?")]), "nodes.0.prompt", "unknown_key"),
    (spec("pipeline", [bare("a", "llm_agent")]), "nodes.0.instruction", "missing"),
    (spec("pipeline", [agent("a", instruction=3)]), "nodes.0.instruction", "invalid"),
    (spec("pipeline", [agent("../a")]), "nodes.0.id", "invalid"),
    ([], "", "invalid"),
]


@pytest.mark.parametrize(("document", "place", "code"), ONE_FAULT, ids=[r[2] for r in ONE_FAULT])
def test_one_fault_is_one_error_at_its_place(document, place, code):
    assert faults(document) == {(place, code)}


@pytest.mark.parametrize(
    "document", [chain_of(30), fan_of(2), fan_of(6), nested_loops(2), hierarchy(3)]
)
def test_a_spec_at_a_limit_is_valid(document):
    assert faults(document) == set()


def test_a_pipeline_may_wait_for_a_persons_approval():
    person = bare("h", "human_approval") | {"prompt": "Go on?"}
    assert faults(spec("pipeline", [A, person, B], "a h", "h b approved")) == set()


def test_a_flow_may_point_an_editor_to_its_schema():
    plain = spec("pipeline", [A])
    assert check({"$schema": "flow.schema.json", **plain}).spec.document() == plain


def test_a_whole_number_may_have_a_point():
    assert (
        check(spec("pipeline", [A], budgets={"max_tokens": 2e4})).spec.budgets.max_tokens == 20000
    )


def test_faults_of_every_kind_come_at_once():
    document = spec(
        "supervisor",
        [agent("a", instrucion="Typo.", model="gpt-5"), JUDGE, B],
        "a j",
        "j a no",
        budgets={"max_tokens": "many"},
    )
    assert faults(document) == {
        ("budgets.max_tokens", "invalid"),
        ("nodes.0.instrucion", "unknown_key"),
        ("nodes.0.model", "model_not_allowed"),
        ("nodes.2.id", "unreachable"),
        ("edges", "several_first_nodes"),
        ("edges.1", "unbounded_cycle"),
        ("pattern", "pattern_mismatch"),
    }
    assert any("Did you mean 'instruction'?" in one.msg for one in check(document).errors)


def test_supervisors_in_a_circle_are_refused():
    assert ("nodes.1.children", "too_deep") in faults(
        spec("supervisor", [A, boss("s", "t"), boss("t", "s")])
    )


def test_a_label_with_no_edge_is_a_warning():
    findings = check(spec("router", [JUDGE, ROUTE, A], "j r", "r a yes"))
    assert findings.errors == []
    assert [(one.code, "'no'" in one.msg) for one in findings.warnings] == [
        ("label_ends_run", True)
    ]


def test_a_tool_whose_library_is_missing_gives_the_install_command(configure, monkeypatch):
    configure(REGISTRY)
    monkeypatch.setitem(sys.modules, "mcp", None)
    [error] = check(spec("pipeline", [agent("a", tools=["mcp:docs.search"])])).errors
    assert "pipx install --force '.[mcp,model,a2a]'" in error.msg

    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    monkeypatch.setitem(sys.modules, "a2a", None)
    [error] = check(spec("pipeline", [agent("a", tools=["mcp:docs.search"])])).errors
    assert "pipx install --force '.[mcp]'" in error.msg


@pytest.mark.parametrize(
    ("document", "turns"),
    [
        (fan_of(6), 6),
        (spec("router", [JUDGE, A, B, C], "j a yes", "j b no", "b c"), 3),
        (nested_loops(2), 6 * (6 * 2 + 1)),
        # The loop leads back to a branch that the way in did not take.
        (
            spec(
                "router",
                [agent("s", "x", "y"), A, JUDGE, agent("t", "x", "y"), B, C],
                *("s a x", "s t y", "a j", "t j x", "t b y", "b c", "j t no 1"),
            ),
            6,
        ),
        (hierarchy(2) | {"budgets": {"max_delegations": 4}}, 9),
        (hierarchy(1), 41),
        (spec("pipeline", [agent("a", tools=["mcp:docs.search"])]), 61),
        (
            spec(
                "pipeline", [agent("a", tools=["a2a:far.draft"])], budgets={"max_remote_calls": 2}
            ),
            3,
        ),
    ],
)
def test_the_worst_case_counts_laps_branches_and_calls(configure, document, turns):
    configure(REGISTRY)
    assert check(document).worst_case_turns == turns


def test_a_hub_with_too_many_loops_to_try_still_gets_a_true_bound():
    spokes = [f"s{n}" for n in range(9)]
    edges = [edge for name in spokes for edge in (f"hub {name} {name}", f"{name} hub no 5")]
    nodes = [agent("hub", *spokes), *(agent(name, "yes", "no") for name in spokes)]
    assert check(spec("router", nodes, *edges)).worst_case_turns >= 2 * (9 * 5 + 1)


def test_a_file_from_a_windows_editor_reads_the_same(tmp_path):
    original = EXAMPLES / "migration.json"
    saved = tmp_path / "flow.json"
    saved.write_text(original.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert check_flow_file(saved, Settings()) == check_flow_file(original, Settings())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\r\n  "name": "x",\r\n  nodes\r\n}', "line 3, column 3"),
        ('{"name": "x",\n}', "remove the comma"),
        ('// Mine\n{"name": "x"}', "no comments"),
        ("```json\n{}\n```", "Markdown fence"),
        ("\n", "is empty"),
        ("[" * 100_000, "nested far too deeply"),
        ('{"name": ' + "[" * 500 + "]" * 500 + "}", "recursion limit"),
        (" " * 2_000_000, "larger than 1 MB"),
        ('{"name": "a", "name": "b"}', "'name' twice"),
        (json.dumps(chain_of(5000)), "5000 nodes"),
        (json.dumps(spec("pipeline", [A], *["a a"] * 5000)), "5000 edges"),
    ],
    ids=range(11),
)
def test_a_file_that_is_no_flow_gets_one_reason(tmp_path, text, said):
    (tmp_path / "flow.json").write_text(text)
    [error] = check_flow_file(tmp_path / "flow.json", Settings()).errors
    assert said in error.msg


NAMES = st.sampled_from("abcde")
NODES = st.one_of(
    st.builds(agent, NAMES),
    st.builds(agent, NAMES, st.just("x"), st.just("y")),
    st.builds(bare, NAMES, st.sampled_from(["router", "parallel", "join"])),
    st.builds(boss, NAMES, NAMES),
)
EDGES = st.builds("{} {} {}".format, NAMES, NAMES, st.sampled_from(["-", "x", "y", "x 2"]))


@trials(max_examples=300)
@given(st.lists(NODES, max_size=5), st.lists(EDGES, max_size=7))
def test_any_tangle_gets_either_errors_or_a_worst_case(nodes, edges):
    findings = check_flow(json.dumps(spec("plan_and_execute", nodes, *edges)), Settings())
    assert bool(findings.errors) != (findings.worst_case_turns is not None)


def test_the_published_schema_is_current_and_knows_each_kinds_keys():
    schema = json.loads((Path(__file__).parents[2] / "docs/flow.schema.json").read_text())
    assert schema == json_schema(), "Run: h5i-tui check --schema > docs/flow.schema.json"
    validator = jsonschema.Draft202012Validator(schema)
    assert [validator.is_valid(example(path.stem)) for path in EXAMPLES.iterdir()] == [True] * 8
    assert not validator.is_valid(spec("pipeline", [agent("a", prompt="?")]))
    assert not validator.is_valid(spec("pipeline", [bare("a", "human_approval")]))
