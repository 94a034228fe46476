import gc

import pytest

from h5i_tui.ui.app import OBJECTS_PER_COLLECTION
from tests.support.contest import contest


@pytest.fixture(autouse=True)
def collector_as_in_the_cockpit():
    before = gc.get_threshold()
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    yield
    gc.set_threshold(*before)


@pytest.fixture
def story(repo):
    """The run fix-auth, with three rivals judged and a gate open on the winner."""
    return contest(repo)
