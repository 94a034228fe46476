from pydantic import BaseModel


class Section(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """A table in a file that people write. An unknown key is a mistake, so it is an error."""
