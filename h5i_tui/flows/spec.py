"""A flow as its author wrote it. These models fix types; `rules` holds the rest of the format."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from h5i_tui.errors import BadInput
from h5i_tui.model.budget import Measure
from h5i_tui.model.names import agent_id

SPEC_VERSION = 1
MAX_NODES = 30
MAX_ITERATIONS = 5
APPROVED, REJECTED = "approved", "rejected"

Kind = Literal["llm_agent", "router", "parallel", "join", "supervisor", "human_approval"]
Pattern = Literal[
    "pipeline", "router", "critic_loop", "fan_out_fan_in", "supervisor", "debate", "map_reduce",
    "plan_and_execute",
]  # fmt: skip
type Loc = tuple[str | int, ...]


class Problem(NamedTuple):
    loc: Loc
    """The keys and indexes that lead to it in the document."""
    msg: str
    code: str

    def __str__(self) -> str:
        place = "".join(f"[{one}]" if isinstance(one, int) else f".{one}" for one in self.loc)
        return f"{place.removeprefix('.')}{': ' if place else ''}{self.msg} [{self.code}]"


class Keys(NamedTuple):
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


COMMON_KEYS = ("id", "kind", "description")
KEYS: dict[Kind, Keys] = {
    "llm_agent": Keys(("instruction",), ("tools", "model", "output")),
    "supervisor": Keys(("instruction", "children"), ("tools", "model", "output")),
    "human_approval": Keys(("prompt",)),
    "router": Keys(),
    "parallel": Keys(),
    "join": Keys(),
}


def _names_an_agent(name: str) -> str:
    try:
        return agent_id(name)
    except BadInput as error:
        raise ValueError(f"{error} {error.remedy}") from None


def _publish_keys(schema: dict[str, Any]) -> None:
    schema["allOf"] = [
        {
            "if": {"properties": {"kind": {"const": kind}}},
            "then": {
                "required": list(keys.required),
                "propertyNames": {"enum": [*COMMON_KEYS, *keys.required, *keys.optional]},
            },
        }
        for kind, keys in KEYS.items()
    ]


Name = Annotated[str, Field(min_length=1, max_length=200)]
Count = Annotated[int, Field(ge=0, le=10**15)]


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, defer_build=True, use_attribute_docstrings=True
    )


class Output(Part):
    labels: Annotated[tuple[Name, ...], Field(min_length=1, max_length=30)]


class Node(Part):
    model_config = ConfigDict(json_schema_extra=_publish_keys)

    id: Annotated[Name, AfterValidator(_names_an_agent)]
    kind: Kind
    description: str = ""
    """For a supervisor's child, what the supervisor is told about it."""
    instruction: str = ""
    tools: Annotated[tuple[Name, ...], Field(max_length=20)] = ()
    """mcp:SERVER.TOOL, a2a:AGENT.SKILL or catalog:NAME, from the operator's registry."""
    model: Name | None = None
    """One from the operator's allowlist. It runs with no fallback."""
    output: Output | None = None
    children: Annotated[tuple[Name, ...], Field(max_length=MAX_NODES)] = ()
    prompt: str = ""
    """The question for the person."""

    @property
    def is_agent(self) -> bool:
        return self.kind in ("llm_agent", "supervisor")

    @property
    def labels(self) -> tuple[str, ...]:
        if self.kind == "human_approval":
            return APPROVED, REJECTED
        return self.output.labels if self.output and self.is_agent else ()


class Edge(Part):
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    when: Name | None = None
    """The label on which this edge is taken."""
    max_iterations: int | None = Field(
        default=None, json_schema_extra={"minimum": 1, "maximum": MAX_ITERATIONS}
    )
    """For an edge back to an earlier node: how often it may be taken."""
    screen: bool = False
    """Not implemented: true is refused."""


class Budgets(Part):
    max_tokens: Count | None = None
    max_tool_calls: Count | None = None
    max_delegations: Count | None = None
    max_remote_calls: Count | None = None
    timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


BUDGET_KEYS: dict[str, Measure] = {
    "max_tokens": "tokens",
    "max_tool_calls": "tool_calls",
    "max_delegations": "delegations",
    "max_remote_calls": "remote_calls",
    "timeout_s": "seconds",
}


class Spec(Part):
    """A workflow of agents, people and tools."""

    model_config = ConfigDict(title="h5i-tui flow")

    editors_schema: str = Field("", alias="$schema", exclude=True)
    """Where an editor finds this schema. It has no other effect."""
    spec_version: Annotated[int, Field(ge=1, le=SPEC_VERSION)]
    name: Name
    description: str = ""
    pattern: Pattern = "pipeline"
    """The edges decide what runs, but they must fit this."""
    budgets: Budgets = Field(default_factory=Budgets)
    nodes: Annotated[tuple[Node, ...], Field(json_schema_extra={"maxItems": MAX_NODES})]
    edges: tuple[Edge, ...] = ()

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(*node.tools for node in self.nodes))

    def document(self) -> dict[str, Any]:
        """The spec as JSON data, in the form in which it is written."""
        written = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return {"pattern": self.pattern, "edges": [], **written}


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}
