"""Seeded edits of real source files, with repeats and other edits of each. Only tree-sitter reads the code."""

import importlib
import re
from dataclasses import dataclass
from functools import cache

from tree_sitter import Language, Parser

# The grammar, an import, and a line of one or two tokens.
LANGUAGES = {
    "py": ("python", "language", "import itertools", "return None"),
    "js": ("javascript", "language", "import util from 'util';", "return;"),
    "ts": ("typescript", "language_typescript", "import util from 'util';", "return null;"),
    "go": ("go", "language", 'import "sort"', "return nil"),
    "rb": ("ruby", "language", "require 'set'", "return"),
    "php": ("php", "language_php", "use Foo\\Bar;", "return;"),
    "hpp": ("cpp", "language", "#include <map>", "break;"),
    "rs": ("rust", "language", "use std::mem;", "continue;"),
}
KINDS = ("value", "condition", "call", "statement", "block", "deletion", "short line", "several hunks")
FUNCTIONS = {"function_definition", "function_declaration", "method_definition", "method_declaration"}
FUNCTIONS |= {"method", "singleton_method", "function_item", "arrow_function", "function_expression"}
BLOCKS = {"block", "statement_block", "statement_list", "body_statement", "compound_statement", "then"}
NUMBERS = {"integer", "number", "int_literal", "integer_literal", "number_literal"}
ARGUMENTS = {"argument_list", "arguments"}
OPERATORS = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": "<=", ">": ">=", "<=": "<", ">=": ">"}
OPERATORS |= {"&&": "||", "||": "&&", "and": "or", "or": "and"}
BINDERS = {
    "assignment": "left", "for_statement": "left", "for_in_clause": "left", "for_in_statement": "left",
    "variable_declarator": "name", "short_var_declaration": "left", "range_clause": "left", "var_spec": "name",
    "let_declaration": "pattern", "for_expression": "pattern", "init_declarator": "declarator",
    "parameter": "pattern", "required_parameter": "pattern", "parameter_declaration": "name",
    "simple_parameter": "name", "catch_clause": "parameter",
}  # fmt: skip
LISTS = {"parameters", "formal_parameters", "method_parameters", "block_parameters", "closure_parameters"}
PATTERNS = {"expression_list", "pattern_list", "tuple_pattern", "array_pattern", "left_assignment_list"}


@dataclass
class Case:
    kind: str
    before: str
    after: str
    repeats: dict  # each is the file before and after
    others: dict


@cache
def parser(extension):
    name, function, *_ = LANGUAGES[extension]
    return Parser(Language(getattr(importlib.import_module(f"tree_sitter_{name}"), function)()))


def walk(node):
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def splice(text, changes):
    for start, end, new in sorted(changes, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def is_name(node):
    if node.type != "identifier":
        return node.type == "variable_name"
    labels = (node.parent.child_by_field_name(field) for field in ("attribute", "method"))
    is_keyword = node.parent.type == "keyword_argument" and node == node.parent.children[0]
    return node not in labels and not is_keyword and "scoped" not in node.parent.type


def locals_of(function):
    found = []
    for node in walk(function):
        if node.type in LISTS:
            found += node.named_children
        elif node.type in BINDERS or (node.type == "assignment_expression" and node.text[:1] == b"$"):
            target = node.child_by_field_name(BINDERS.get(node.type, "left"))
            found += [] if not target else target.named_children if target.type in PATTERNS else [target]
    names = {node.text.decode() for node in found if is_name(node)}
    return {name for name in names if name.lstrip("$")[0].islower()} - {"self", "cls", "$this"}


class Source:
    """ASCII only, so that a byte offset is an index."""

    def __init__(self, extension, text):
        self.extension, self.text = extension, text
        self.root = parser(extension).parse(text.encode()).root_node
        self.statements = cache(self._statements)
        self.functions, stack = [], [self.root]
        while stack:
            node = stack.pop()
            if node.type in FUNCTIONS:
                self.functions.append(node)
            else:
                stack += node.children

    def lines_of(self, start, end):
        return self.text.rfind("\n", 0, start) + 1, self.text.find("\n", end - 1) + 1

    def _statements(self, function):
        """The start, end and indentation of each statement that has its lines to itself."""
        found = []
        for node in (child for each in walk(function) if each.type in BLOCKS for child in each.children):
            if node.is_named and node.type not in BLOCKS:
                start, end = self.lines_of(node.start_byte, node.end_byte)
                indent, code = self.text[start : node.start_byte], node.text.decode()
                is_text = "comment" in node.type or re.search(r'"""|\'\'\'|`|<<[~-]|^#', code)
                if not (is_text or indent.strip() or self.text[node.end_byte : end].strip()):
                    found.append((start, end, indent))
        return found

    def moved(self, statement, indent):
        start, end, own = statement
        return "".join(indent + line.removeprefix(own) for line in self.text[start:end].splitlines(True))


def change(kind, source, function, donor, random):
    """One replacement. Raises IndexError if the function has no place for it."""
    nodes = list(walk(function.child_by_field_name("body") or function))
    if kind == "value":
        node = random.choice([each for each in nodes if each.type in NUMBERS and each.text.isdigit()])
        return node.start_byte, node.end_byte, str(int(node.text) + random.choice((1, 2, 10, 100)))
    if kind == "condition":
        operators = [each for each in nodes if each.type in OPERATORS]
        node = random.choice([each for each in operators if re.search("binary|operator", each.parent.type)])
        return node.start_byte, node.end_byte, OPERATORS[node.type]
    if kind == "call":
        node = random.choice([each for each in nodes if each.type in ARGUMENTS and each.named_children])
        name = random.choice([each for each in nodes if is_name(each)]).text.decode()
        first = node.named_children[0]
        return first.start_byte, random.choice((first.start_byte, first.end_byte)), name
    start, end, indent = random.choice(source.statements(function))
    if kind == "deletion":
        return start, end, ""
    if kind == "short line":
        return start, start, f"{indent}{LANGUAGES[source.extension][3]}\n"
    sizes = range(1, 2) if kind == "statement" else range(3, 16)
    offered = donor.statements(random.choice(donor.functions))
    chosen = random.choice([each for each in offered if donor.text.count("\n", *each[:2]) in sizes])
    return start, start, donor.moved(chosen, indent)


def make_case(kind, source, donor, random):
    function = random.choice(source.functions)
    kinds = random.sample(KINDS[:6], 2) if kind == "several hunks" else [kind]
    changes = sorted(replacement(each, source, function, donor, random) for each in kinds)
    if len(changes) == 2 and source.lines_of(changes[0][0], changes[0][1] + 1)[1] >= changes[1][0]:
        raise IndexError("the hunks touch")
    before, after = source.text, splice(source.text, changes)
    edited = Source(source.extension, after)
    if after == before or edited.root.has_error > source.root.has_error:
        raise IndexError("not a valid edit")
    start, end, new = changes[0]
    repeats = {name: (before, text) for name, text in rewritten(edited, start, new, random).items()}
    mark = "#" if source.extension in ("py", "rb") else "//"
    others = {"the undo": (after, before)}
    head = before.find("\n") + 1 if source.extension == "php" else 0
    others["an import"] = before, splice(before, [(head, head, LANGUAGES[source.extension][2] + "\n")])
    if kind == "value":
        others["a different value"] = before, splice(before, [(start, end, str(int(new) + 7))])
        others["the opposite change"] = (
            before,
            splice(before, [(start, end, str(2 * int(before[start:end]) - int(new)))]),
        )
    elif kind == "condition" and new[0] in "<>":
        others["the opposite change"] = (
            before,
            splice(before, [(start, end, new.translate({60: 62, 62: 60}))]),
        )
    elif kind == "deletion":
        others["the opposite change"] = before, splice(before, [(start, start, before[start:end])])
    low, high = edited.lines_of(start, start + max(1, len(new)))
    around = edited.root.descendant_for_byte_range(low, high)
    inside = [each for each in walk(around) if new and low <= each.start_byte and each.end_byte <= high]
    if numbers := [each for each in inside if each.type in NUMBERS and each.text.isdigit()]:
        node = random.choice(numbers)
        other = splice(after, [(node.start_byte, node.end_byte, str(int(node.text) + 7))])
        others.setdefault("a different value", (before, other))
    existing = sorted(locals_of(function))
    # Putting a name that the function has in place of a new local's would be a mere renaming.
    fresh = {
        name
        for each in edited.functions
        if each.start_byte <= start < each.end_byte
        for name in locals_of(each)
    }
    used = [each for each in inside if is_name(each) and each.text.decode() not in fresh - set(existing)]
    if used and (choices := [each for each in existing if each != (node := used[-1]).text.decode()]):
        other = splice(after, [(node.start_byte, node.end_byte, random.choice(choices))])
        others["one identifier changed"] = before, other
    elsewhere = [each for other in source.functions if other != function for each in source.statements(other)]
    if elsewhere and len(changes) == 1:
        line = before[slice(*source.lines_of(start, max(end, start + 1)))].strip()
        twins = [each for each in elsewhere if before[each[0] : each[1]].strip() == line]
        at, stop, _ = random.choice(twins or elsewhere)
        # Where another function has the very line, the same edit is made there.
        if new or twins:
            stop = stop if twins and not new.endswith("\n") else at
            others["in another function"] = (
                before,
                splice(before, [(at, stop, after[low:high] if new else "")]),
            )
    for _ in range(10):
        try:
            near = replacement(random.choice(KINDS[:6]), source, function, donor, random)
        except IndexError:
            continue
        if all(near[1] < a or near[0] > b for a, b, _ in changes) and near[2] not in [
            each[2] for each in changes
        ]:
            others.setdefault("unrelated, nearby", (before, splice(before, [near])))
            drift = [near, (head, head, f"{mark} Moved down.\n\n\n")]
            repeats["after drift"] = splice(before, drift), splice(before, drift + changes)
    return Case(
        kind, before, after, repeats, {name: pair for name, pair in others.items() if pair[0] != pair[1]}
    )


def replacement(kind, source, function, donor, random):
    start, end, new = change(kind, source, function, donor, random)
    return start, end, f"{new}, " if kind == "call" and start == end else new


def rewritten(edited, start, new, random):
    """The same edit, written in other ways."""
    text = edited.text
    low, high = edited.lines_of(start, start + max(1, len(new)))
    lines = text[low:high].splitlines()
    mark = "#" if edited.extension in ("py", "rb") else "//"
    indented = "".join(
        f"\t{line.replace('    ', chr(9)) if line[:1] == ' ' and '  ' not in line.strip() else line}\n"
        for line in lines
    )
    commented = f"{mark} Let's try this (again).\n{lines[0]}  {mark} it's \"needed\"\n" + "".join(
        f"{line}\n" for line in lines[1:]
    )
    found = {
        "exact": text,
        "by Write": text,
        "re-indented": splice(text, [(low, high, indented)]),
        "re-commented": splice(text, [(low, high, commented)]),
        "CRLF": text.replace("\n", "\r\n"),
    }
    function = next((each for each in edited.functions if each.start_byte <= start < each.end_byte), None)
    nodes = list(walk(function)) if function and new else []
    inside = [each for each in nodes if low <= each.start_byte and each.end_byte <= high]
    if calls := [
        each for each in inside if each.type in ARGUMENTS and each.text[:1] == b"(" and each.named_children
    ]:
        call = random.choice(calls)
        if not any("comment" in each.type for each in call.children):
            comma = "" if edited.extension == "hpp" else ","
            parts = ",\n        ".join(each.text.decode() for each in call.named_children)
            found["re-wrapped"] = splice(
                text, [(call.start_byte, call.end_byte, f"(\n        {parts}{comma}\n    )")]
            )
    if inside and (names := locals_of(function) & {each.text.decode() for each in inside if is_name(each)}):
        uses = [each for each in nodes if is_name(each) and each.text.decode() in names]
        found["locals renamed"] = splice(text, [(each.end_byte, each.end_byte, "_new") for each in uses])
    return found


def cases(corpora, count, random):
    """Yields a path and a case, evenly over languages and kinds."""
    for extension in LANGUAGES:
        files = [
            each for each in sorted(corpora.rglob(f"*.{extension}")) if 1500 < each.stat().st_size < 30_000
        ]
        random.shuffle(files)
        texts = [(file, file.read_bytes()) for file in files[: count // 8]]
        sources = [(file, Source(extension, data.decode())) for file, data in texts if data.isascii()]
        sources = [each for each in sources if each[1].functions]
        for number in range(count // len(LANGUAGES) if sources else 0):
            for _ in range(500):
                file, source = random.choice(sources)
                try:
                    case = make_case(KINDS[number % len(KINDS)], source, random.choice(sources)[1], random)
                except IndexError:
                    continue
                yield f"{extension}{number}/{file.stem}{number}.{extension}", case
                break
