"""An event as a line of JSON."""

from h5i_tui.model.events import Event


def _kinds(base: type[Event]) -> dict[bytes, type[Event]]:
    found: dict[bytes, type[Event]] = {}
    for subclass in base.__subclasses__():
        if isinstance(kind := subclass.model_fields["kind"].default, str):
            found[kind.encode()] = subclass
        found |= _kinds(subclass)
    return found


_KINDS = _kinds(Event)
_OPENING = b'{"kind":"'


def encode(event: Event) -> bytes:
    """One line, without its newline. The kind comes first, so `decode` parses it once."""
    fields = event.__pydantic_serializer__.to_json(event, exclude={"kind"}, exclude_defaults=True)
    return b'%s%s",%s' % (_OPENING, event.kind.encode(), fields[1:])


def decode(line: bytes) -> Event:
    """Raises `ValueError` for a line that is no event."""
    known = _KINDS.get(line[len(_OPENING) : line.find(b'"', len(_OPENING))])
    if known is None:
        event = Event.model_validate_json(line)
        if (known := _KINDS.get(event.kind.encode())) is None:
            return event
    parsed: Event = known.__pydantic_validator__.validate_json(line)
    return parsed
