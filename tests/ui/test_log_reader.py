import pytest

from h5i_tui.control.logs import LineFilter, LogReader, read_log
from h5i_tui.errors import BadInput
from tests.support.journals import Story


@pytest.fixture
def story(repo):
    """Many blocks of lines, one line longer than several blocks, and a torn last line."""
    story = Story(repo)
    story.hires("rare")
    story.logs("rare", "first words", after=1)
    story.logs("busy", "\n".join(f"line {number}\trare\t" for number in range(9000)), after=1)
    story.logs("busy", "x" * (1 << 20) + "Needle", after=1)
    story.logs("rare", "last words", "error", after=1)
    with story.log_file.open("ab") as file:
        file.write(b"0000")
    return story


def reader(story):
    log = LogReader(story.repository, story.run)
    log.refresh()
    return log


def test_each_whole_line_is_read_once_in_either_direction(story):
    log = reader(story)
    forwards = list(log.after(0, log.end, LineFilter()))
    assert len(forwards) == log.count(log.end) == 9003
    assert list(log.before(log.end, LineFilter())) == forwards[::-1]


def test_filters_look_at_the_right_field(story):
    log = reader(story)

    def texts(**wanted):
        return [one.line.text[-11:] for one in log.after(0, log.end, LineFilter(**wanted))]

    assert texts(source="rare") == ["first words", "last words"]
    assert texts(text="needle") == ["xxxxxNeedle"]
    assert texts(text="busy") == []
    assert texts(errors=True) == ["last words"]


def test_the_log_is_cut_at_a_time(story):
    log = reader(story)
    counts = [log.count(log.place_after(story.at - back)) for back in (4, 3, 2, 1, 0)]
    assert counts == [0, 1, 9001, 9002, 9003]


def test_following_ends_with_the_worker_and_an_unknown_agent_is_refused(story):
    lines = read_log(story.repository, story.run, "rare", follow=True)
    assert next(lines).text == "first words"
    story.dies()
    assert [line.text for line in lines] == ["last words"]
    with pytest.raises(BadInput, match="no agent 'rar'"):
        next(read_log(story.repository, story.run, "rar"))
