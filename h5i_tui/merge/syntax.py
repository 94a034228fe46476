"""What syntax nodes mean to a merge: which may be joined with their siblings, and what they name.

The grammars seldom use one node type for two things, so one table serves all of them.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


STATEMENTS = "statements"
# These only hold a run of members, and have no tokens of their own.
BLOCKS = _types("""module block statement_list document block_node block_mapping block_sequence""")
# These belong to the node that follows them.
PREFIXES = _types("comment line_comment block_comment attribute_item decorator")
STRINGS = _types(
    """string template_string string_literal raw_string_literal interpreted_string_literal
    char_literal rune_literal regex jsx_text double_quote_scalar single_quote_scalar block_scalar
    plain_scalar fenced_code_block indented_code_block"""
)
_IMPORTS = _types(
    """import_statement import_from_statement future_import_statement import_declaration
    import_spec use_declaration extern_crate_declaration import_specifier export_specifier"""
)
_IMPORT_LISTS = _types("import_from_statement use_list")
_DEFINITIONS = _types(
    """function_definition class_definition function_declaration generator_function_declaration
    class_declaration abstract_class_declaration method_definition field_definition
    public_field_definition interface_declaration type_alias_declaration enum_declaration
    property_signature method_signature method_declaration type_spec type_alias const_spec var_spec
    field_declaration method_elem function_item function_signature_item struct_item enum_item
    union_item trait_item type_item const_item static_item mod_item macro_definition enum_variant
    enum_assignment variable_declarator impl_item"""
)
_WRAPPERS = _types(
    """decorated_definition export_statement lexical_declaration variable_declaration
    type_declaration const_declaration var_declaration expression_statement"""
)
_KEYS = _types(
    """pair block_mapping_pair flow_pair table keyed_element field_initializer keyword_argument
    shorthand_property_identifier shorthand_field_initializer jsx_attribute"""
)
_CASES = _types("switch_case expression_case type_case match_arm case_clause")
_ASSIGNMENTS = _types(
    "assignment assignment_expression assignment_statement short_var_declaration let_declaration"
)
_OPTIONAL_PARAMETERS = _types("default_parameter typed_default_parameter optional_parameter")
_LISTS = _types(
    """list set array array_expression literal_value block_sequence flow_sequence enum_body
    union_type"""
)
_TITLED_CALL = re.compile(
    rb"(?:it|test|describe)(?:\.\w+)*(?:$|\()|t\.Run$|(?:\w+\.)+(?:add|register)\w*$"
)
_ASSERTION = re.compile(rb"(?:self\.)?assert|expect\(|require\.[A-Z]")
_LEAVES_CASE = re.compile(rb"\b(?:break|continue|return|throw)\b")
_NAME_FIRST = rb'\s*"?(?:name|id)"?\s*[:=]\s*[^\n,]+'
# What tells one from another, where the grammar sees no name: a package, an id, a route.
_ITEM_NAMES = {
    "string": re.compile(rb""".([\w.-]+)(?:\[[\w, -]+\])? ?(?:[<>=~!]=|[<>]\d|["']$)"""),
    "flow_node": re.compile(rb"""["']?([^"'\n]+)["']?$"""),
    "object": re.compile(rb"\{(%s)" % _NAME_FIRST),
    "block_sequence_item": re.compile(rb"-(%s)" % _NAME_FIRST),
}
_UNNAMED = {
    "table_array_element": re.compile(rb"^\[\[.+\]\]%s" % _NAME_FIRST),
    "decorator": re.compile(rb"""^@\w+\.\w+\(["']/.*"""),
}
_LONGEST_CALLEE = 2_000


def text_of(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def member_kind(node: Node, parent: Node) -> str:
    """What to call the node and its like. All but STATEMENTS may stand in any order."""
    if node.type in _IMPORTS or parent.type in _IMPORT_LISTS:
        return "imports"
    if node.type in _WRAPPERS and node.named_children:
        inner = node.named_children[-1]
        return "exports" if inner.type in ("export_clause", "string") else member_kind(inner, node)
    if node.type in _DEFINITIONS or _title(node):
        return "definitions"
    if node.type in _KEYS or node.type == "table_array_element":
        return "keys"
    if node.type in _CASES:
        falls_through = node.type == "switch_case" and not _LEAVES_CASE.search(text_of(node))
        return "labels" if falls_through else "cases"
    if node.type in _ASSIGNMENTS:
        is_bare = node.type == "assignment" and not node.child_by_field_name("right")
        return "fields" if is_bare else "assignments"
    if node.type in _OPTIONAL_PARAMETERS:
        return "parameters"
    if _is_list(parent):
        return "list items"
    is_statement = node.type == "assert_statement" or parent.type == "expression_statement"
    return "assertions" if is_statement and _ASSERTION.match(text_of(node)) else STATEMENTS


def _is_list(node: Node) -> bool:
    """Whether a child's position has no meaning of its own, as an argument's has."""
    if node.type == "tuple":
        opening = filter(None, map(node.named_child, range(min(node.named_child_count, 3))))
        return all(child.type in ("string", "comment") for child in opening)
    if node.type == "token_tree":
        return text_of(node.prev_named_sibling) in (b"derive", b"vec")
    return node.type in _LISTS


def names(node: Node) -> Iterator[bytes]:
    """What the node defines in its parent's scope. Two siblings must not define the same."""
    kind = node.type
    if kind in _WRAPPERS or kind in ("import_clause", "named_imports", "import_declaration"):
        for child in node.named_children:
            yield from names(child)
    elif kind in _IMPORTS:
        yield from _imported(node)
    elif kind == "method_declaration":
        receiver = text_of(node.child_by_field_name("receiver")).strip(b"()").split()[-1:]
        yield b".".join([*receiver, _field(node, "name")]).lstrip(b"*")
    elif kind == "impl_item":
        if trait := _field(node, "trait"):
            yield trait + b" for " + _field(node, "type")
        elif body := node.child_by_field_name("body"):  # A type's plain blocks are one scope.
            inner = {*names(child) for child in body.named_children}
            yield from (_field(node, "type") + b"::" + name for name in sorted(inner))
    elif kind == "variable_declarator" and node.children[0].type.endswith("_pattern"):
        for part in node.children[0].named_children:
            yield _field(part, "value", "left") or text_of(part)
    elif kind in _DEFINITIONS:
        accessor = b"".join(text_of(c) + b" " for c in node.children if c.type in ("get", "set"))
        yield accessor + (_field(node, "name", "property") or text_of(node))
    elif kind in _KEYS or kind in _CASES or kind in _ASSIGNMENTS or kind in _OPTIONAL_PARAMETERS:
        first = next((c for c in node.named_children if c.type != "mutable_specifier"), node)
        yield text_of(first).strip(b"\"'")
    elif kind == "section" and node.children and node.children[0].type == "atx_heading":
        yield text_of(node.children[0]).strip()
    elif kind in _UNNAMED:
        yield from _UNNAMED[kind].findall(text_of(node))
    elif title := _title(node):
        yield title


def sibling_names(parent: Node) -> Iterator[tuple[Node, list[bytes]]]:
    """Each child with its `names`, or with what identifies it as an item of a list."""
    is_list = parent.type in _LISTS
    for child in parent.named_children:
        pattern = _ITEM_NAMES.get(child.type) if is_list else None
        match = pattern.match(text_of(child)) if pattern else None
        yield child, [match[1]] if match else list(names(child))


def _imported(node: Node) -> Iterator[bytes]:
    if node.type == "import_spec":
        yield _field(node, "path")
    elif node.type == "use_declaration":
        yield from _used(node.child_by_field_name("argument"))
    elif node.type in ("import_specifier", "export_specifier", "extern_crate_declaration"):
        yield _field(node, "alias", "name")
    elif listed := node.children_by_field_name("name"):
        yield from (_field(name, "alias") or text_of(name) for name in listed)
    else:
        for clause in node.named_children:
            if clause.type == "import_clause":
                yield from names(clause)
                yield from (text_of(c) for c in clause.named_children if c.type != "named_imports")


def _used(node: Node | None) -> Iterator[bytes]:
    if node is None or node.type == "self":
        return
    if node.type == "scoped_use_list":
        yield from _used(node.child_by_field_name("list"))
    elif node.type == "use_list":
        for child in node.named_children:
            yield from _used(child)
    else:
        yield _field(node, "alias", "name") or text_of(node)


def _title(node: Node) -> bytes:
    """What a call such as `it("adds", ...)` or `parser.add_argument("--all")` declares."""
    if node.type not in ("call", "call_expression"):
        return b""
    callee, arguments = map(node.child_by_field_name, ("function", "arguments"))
    if not (callee and arguments) or callee.end_byte - callee.start_byte > _LONGEST_CALLEE:
        return b""
    first = arguments.named_child(0) if arguments.named_child_count else None
    is_titled = first and first.type in STRINGS and _TITLED_CALL.match(text_of(callee))
    return b"%s(%s)" % (text_of(callee), text_of(first)[1:-1]) if is_titled else b""


def _field(node: Node, *fields: str) -> bytes:
    return next((text for name in fields if (text := text_of(node.child_by_field_name(name)))), b"")
