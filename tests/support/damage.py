"""JSON values with one part made wrong."""

ODD_VALUES = [None, True, -5, 0, 10**400, float("nan"), 1.5, "", "\ud800", [], [[]], {}, {"a": {}}]


def damaged(value):
    """The value with each part in turn replaced by each odd value."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: other} for other in (*ODD_VALUES, *damaged(part)))
    elif isinstance(value, list):
        yield from ([other] for part in value for other in (*ODD_VALUES, *damaged(part)))
