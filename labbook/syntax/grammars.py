"""Finds the definitions in a source file with tree-sitter.

The grammars' tag queries visit every node, take up to 0.7 s to compile and are missing for three
languages. A walk that skips short function bodies is quicker, and one table serves every grammar.
"""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

from tree_sitter import Language, Node, Parser

# A "mention" declares or extends what is defined elsewhere: a prototype, an `impl` block.
Kind = Literal["type", "function", "value", "mention", "section"]


class Definition(NamedTuple):
    name: str
    owner: str
    kind: Kind
    first: int  # Lines count from 1, and `last` is included.
    last: int
    line: int  # Where the name stands.

    @property
    def symbol(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


GRAMMARS = {
    name: (f"tree_sitter_{name}", "language")
    for name in ("bash", "c", "cpp", "go", "java", "javascript", "kotlin", "lua", "python", "ruby", "rust")
} | {
    "csharp": ("tree_sitter_c_sharp", "language"),
    "php": ("tree_sitter_php", "language_php"),
    "scala": ("tree_sitter_scala", "language"),
    "swift": ("tree_sitter_swift", "language"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
    "typescript": ("tree_sitter_typescript", "language_typescript"),
}

_NODE_TYPES: dict[Kind, str] = {
    "type": """
        abstract_class_declaration alias_declaration annotation_type_declaration class class_declaration
        class_definition class_specifier concept_definition delegate_declaration enum_declaration
        enum_definition enum_item enum_specifier interface_declaration module object_declaration
        object_definition protocol_declaration record_declaration struct_declaration struct_item
        struct_specifier trait_declaration trait_definition trait_item type_alias type_alias_declaration
        type_alias_statement type_definition type_item type_spec typealias_declaration union_item
        union_specifier""",
    "function": """
        constructor_declaration function_declaration function_definition function_expression function_item
        generator_function_declaration init_declaration macro_definition method method_declaration
        method_definition preproc_function_def singleton_method""",
    "value": """
        assignment assignment_expression assignment_statement const_element const_item const_spec
        enum_constant enum_entry enum_member_declaration enum_variant enumerator field_definition
        init_declarator pair preproc_def property_declaration public_field_definition static_item
        val_definition var_definition var_spec variable_assignment variable_declarator""",
    "mention": """
        abstract_method_signature function_declarator function_signature function_signature_item impl_item
        method_elem method_signature protocol_function_declaration""",
}
_KINDS = {node_type: kind for kind, node_types in _NODE_TYPES.items() for node_type in node_types.split()}
_FUNCTION_VALUES = frozenset(
    {"arrow_function", "function_definition", "function_expression", "generator_function", "lambda"}
)
# These begin above the definition that they hold.
_WRAPPERS = frozenset({"decorated_definition", "export_statement", "template_declaration"})
_NAME_FIELDS = ("name", "declarator", "left", "key", "property", "pattern")
_NAME_HOLDERS = ("identifier", "name", "variable_list", "variable_declaration")
_NEVER_ENTERED = ("comment", "import", "string", "parameter", "token_tree", "use_declaration")

_SHORT_FUNCTION = 8  # Lines; a shorter one is not searched for nested definitions.
_DEEPEST = 48
_PIECE = 4096

# Macros hide definitions from a grammar. These rewrites keep every line where it is.
_BARE_MACRO = (re.compile(r"(?m)^[ \t]*[A-Z][A-Z0-9]*_[A-Z0-9_]+[ \t]*$"), "")
_EXPORT_MACRO = (re.compile(r"\b(class|struct) [A-Z][A-Z0-9]*_[A-Z0-9_]+ (?=\w+\s*(?:final\b|[:{]))"), r"\1 ")
_REWRITES = {
    "c": (_BARE_MACRO,),
    "cpp": (_BARE_MACRO, _EXPORT_MACRO),
    "rust": ((re.compile(r"(?m)^[ \t]*\w+! ?\{$"), "mod m {"),),
}


@cache
def _language(grammar: str) -> Language:
    module, function = GRAMMARS[grammar]
    return Language(getattr(importlib.import_module(module), function)())


def parse(text: str, grammar: str, pause: Callable[[], None]) -> tuple[list[Definition], list[range]]:
    """The definitions in `text`, outer before inner, and the lines that the grammar could not make out."""
    for pattern, replacement in _REWRITES.get(grammar, ()):
        text = pattern.sub(replacement, text)
    source = text.encode("utf-8", "replace")

    # The parser holds the interpreter lock; feeding it in pieces lets other threads in.
    def read(offset: int, _point: object) -> bytes:
        pause()
        return source[offset : offset + _PIECE]

    walk = _Walk(source)
    walk.visit(Parser(_language(grammar)).parse(read).root_node, "", False, None, 0)
    return walk.found, walk.unparsed


class _Walk:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.found: list[Definition] = []
        self.unparsed: list[range] = []

    def visit(self, parent: Node, owner: str, local: bool, wrapped_from: int | None, depth: int) -> None:
        if depth > _DEEPEST:
            return
        if parent.is_error:
            self.unparsed.append(range(parent.start_point[0] + 1, parent.end_point[0] + 2))
        for node in parent.named_children:
            first, (last, column) = node.start_point[0] + 1, node.end_point
            last = max(first, last + (column > 0))
            if local and last - first < 2:
                continue
            node_type = node.type
            kind = _KINDS.get(node_type)
            found = kind and self._define(node, kind, owner, local, wrapped_from or first, last)
            if found:
                self.found.append(found)
                self._enter(node, found, local, depth)
            elif node_type in _WRAPPERS:
                self.visit(node, owner, local, wrapped_from or first, depth + 1)
            elif node_type in _FUNCTION_VALUES or kind == "function":
                self.visit(node, owner, local or last - first < _SHORT_FUNCTION, None, depth + 1)
            elif node.named_child_count and not _is_opaque(node_type):
                self.visit(node, owner, local, None, depth + 1)

    def _enter(self, node: Node, found: Definition, local: bool, depth: int) -> None:
        lines = found.last - found.line
        if found.kind == "type" or node.type == "impl_item" or _is_extension(node):
            self.visit(node, found.name, False, None, depth + 1)
        elif lines >= (2 if found.kind == "value" and not local else _SHORT_FUNCTION):
            body = node.child_by_field_name("body") or node.child_by_field_name("value")
            if found.kind != "mention":
                self.visit(
                    body or node.child_by_field_name("right") or node, found.name, True, None, depth + 1
                )

    def _define(
        self, node: Node, kind: Kind, owner: str, local: bool, first: int, last: int
    ) -> Definition | None:
        node_type = node.type
        if kind == "value":
            value = node.child_by_field_name("value") or node.child_by_field_name("right")
            if value is None and node_type == "assignment_statement":
                value = node.named_children[-1].child_by_field_name("value")
            if value is not None and value.type in _FUNCTION_VALUES:
                kind = "function"
            elif local or node_type in ("pair", "assignment_expression") or self._is_import(value):
                return None
        elif (local and kind == "mention") or (
            node_type.endswith("_specifier") and node.child_by_field_name("body") is None
        ):
            return None
        elif _is_extension(node):
            kind = "mention"
        named = _name_node(node)
        parts = self._name_parts(named) if named else []
        if named is None or not parts or parts == ["module", "exports"]:
            return None
        if receiver := node.child_by_field_name("receiver"):
            parts = [*re.findall(r"\w+", self._text(receiver).partition("[")[0])[-1:], *parts]
        if len(parts) > 1 and parts[-2] not in ("self", "this", "exports"):
            owner = parts[-2]
        return Definition(parts[-1], owner, kind, first, last, named.start_point[0] + 1)

    def _is_import(self, value: Node | None) -> bool:
        return value is not None and self.source.startswith((b"require(", b"require "), value.start_byte)

    def _name_parts(self, node: Node) -> list[str]:
        text = self._text(node)
        if not text.isidentifier():
            text = re.sub(r"<.*>|\[.+\]|^(?:va[lr]|let) |(?<=\w) ?: .*", "", text).strip("&*'\" ")
            if not re.fullmatch(r"(?:[\w$#~?!=-]|::?|\.)+|(?:\w+::)*operator ?\S+", text):
                return []
        return [part for part in re.split(r"::?|\.", text) if part and part not in ("prototype", "_")]

    def _text(self, node: Node) -> str:
        return self.source[node.start_byte : min(node.end_byte, node.start_byte + 200)].decode(
            errors="replace"
        )


@cache
def _is_opaque(node_type: str) -> bool:
    return any(word in node_type for word in _NEVER_ENTERED)


def _is_extension(node: Node) -> bool:
    """Swift's grammar calls an extension a class declaration."""
    keyword = node.child_by_field_name("declaration_kind")
    return keyword is not None and keyword.type == "extension"


def _name_node(node: Node) -> Node | None:
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    named = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
    if named is None:
        if node.type in ("module", "function_expression", "function_definition"):
            return None
        return next((child for child in node.named_children if child.type in _NAME_HOLDERS), None)
    # C wraps a name in one declarator for each `*`, `&`, `[]` and `()`.
    while named.type.endswith("_declarator") and named.named_child_count:
        named = named.child_by_field_name("declarator") or named.named_children[-1]
    return named
