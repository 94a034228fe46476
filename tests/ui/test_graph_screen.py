"""The drawing of a run and of a flow."""

from itertools import combinations
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from h5i_tui.ui.graph.layout import BOX_HEIGHT, Link, lay_out
from tests.support.cockpit import cockpit
from tests.support.contest import begins, flow_in_its_loop
from tests.support.journals import Story


async def test_walking_the_graph_shows_what_fed_a_step_and_opens_it(story):
    async with cockpit(story.repo, "fix-auth") as user:
        await user.presses("v")
        assert user.sees("┏ ◆ gate#1")
        await user.presses("slash")
        await user.types("revise")
        await user.presses("enter")
        influence = user.screen.partition("Influenced by")[2].partition("Goes into")[0]
        assert "review/codex#1" in influence and "work/claude#1" not in influence
        await user.presses("k", "enter")
        assert user.sees("Add a test for a [fresh] token.")


async def test_a_flow_shows_its_live_path_its_laps_and_each_nodes_spend(repo):
    story = flow_in_its_loop(repo)
    async with cockpit(repo, "essay") as user:
        await user.presses("v")
        assert user.sees("● writer ×3") and user.sees("$0.15 12k tok")
        assert user.sees("again ×2, cap 3") and user.sees("┆ easy") and user.sees("┃ hard")
        story.finishes("ask/writer#7")
        await user.waits_for("✓ writer ×3")
        await user.presses("]")
        assert user.sees("✓ ask/writer#7")


async def test_twenty_agents_fit_a_phone_as_one_box(repo):
    story = Story(repo)
    for number in range(20):
        begins(story, f"work/a{number}#1", "work", f"a{number}")
    story.fails("work/a7#1", "crashed")
    async with cockpit(repo, "fix-auth", size=(40, 14)) as user:
        await user.presses("v")
        assert user.sees("work ×20") and user.sees("1 failed")


class Box(NamedTuple):
    id: str
    layer: int
    width: int


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(11, 25)), max_size=12), st.data())
def test_no_wire_runs_through_a_box_and_every_link_arrives(shapes, data):
    boxes = [Box(str(number), *shape) for number, shape in enumerate(shapes)]
    links = [
        Link(
            *data.draw(st.permutations([one.id, other.id])),
            label=data.draw(st.sampled_from(["", "again"])),
        )
        for one, other in combinations(boxes, 2)
        if one.layer != other.layer and data.draw(st.booleans())
    ]

    layout = lay_out(boxes, links)

    def cells(box):
        top, left = layout.boxes[box.id]
        return [(top + row, left + x) for row in range(BOX_HEIGHT) for x in range(box.width)]

    covered = [cell for box in boxes for cell in cells(box)]
    assert len(set(covered)) == len(covered) and not set(covered) & set(layout.wires)
    for link in links:
        tips = [cell for cell in layout.arrows if link in layout.wires[cell]]
        touched = {(row + step, column) for row, column in tips for step in (-1, 1)}
        assert touched & set(cells(boxes[int(link.target)]))
