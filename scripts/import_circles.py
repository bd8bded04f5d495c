#!/usr/bin/env python3
"""Usage: scripts/import_circles.py [CRATE_FOLDER...]

Fails if source files of one crate import each other, directly or through other files. The default is every crate.

A file imports the file that defines an item which it names, by `use` or by a path. Re-exports are followed to the
definition. `mod x;` and a `pub use` whose name the file does not use are no imports. Test code does not count.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

RustPath = tuple[str, ...]
# For each file, the files that it imports, each with one path that shows it.
Graph = dict[Path, dict[Path, str]]

TOKEN = re.compile(
    r"""
    (?P<skipped> //[^\n]* | /\*.*?\*/ | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | [bc]?"(?:\\.|[^"\\])*"
               | b?'(?:\\.[^']*|[^'\\])' )
    | \w+ | :: | \.\. | \S
    """,
    re.VERBOSE | re.DOTALL,
)
DEFINITIONS = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]


@dataclass(eq=False)
class Module:
    file: Path
    # Where the files of its child modules are.
    folder: Path
    parent: "Module | None"
    children: "dict[str, Module]" = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    # The names that `use` brings in, public or not.
    aliases: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    # The paths in its code and in its private `use` lines.
    mentioned: set[RustPath] = field(default_factory=set)

    def root(self) -> "Module":
        return self.parent.root() if self.parent else self

    def walk(self) -> "Iterator[Module]":
        yield self
        for child in self.children.values():
            yield from child.walk()


def tokens_of(file: Path) -> deque[str]:
    matches = TOKEN.finditer(file.read_text(encoding="utf-8"))
    return deque(match[0] for match in matches if match["skipped"] is None)


def read_path(first: str, tokens: deque[str]) -> RustPath:
    path = [first]
    while len(tokens) > 1 and tokens[0] == "::" and tokens[1].isidentifier():
        tokens.popleft()
        path.append(tokens.popleft())
    return tuple(path)


def read_use_tree(prefix: RustPath, tokens: deque[str]) -> Iterator[tuple[str, RustPath]]:
    """Yields each name that the tree brings in, or `*`, with its path."""
    token = tokens.popleft()
    if token == "::":
        yield from read_use_tree(prefix or ("::",), tokens)
    elif token == "*":
        yield "*", prefix
    elif token == "{":
        while tokens[0] != "}":
            yield from read_use_tree(prefix, tokens)
            if tokens[0] == ",":
                tokens.popleft()
        tokens.popleft()
    elif tokens[0] == "::":
        yield from read_use_tree((*prefix, token), tokens)
    else:
        path = prefix if token == "self" else (*prefix, token)
        name = path[-1]
        if tokens[0] == "as":
            tokens.popleft()
            name = tokens.popleft()
        yield name, path


def read_use(module: Module, tokens: deque[str], *, is_public: bool) -> None:
    for name, path in read_use_tree((), tokens):
        if name == "*":
            module.globs.append(path)
        else:
            module.aliases[name] = path
        if not is_public:
            module.mentioned.add(path)


def skip_item(tokens: deque[str]) -> None:
    """Skips up to the end of an item, statement or field, and never past the block that holds it."""
    depth = 0
    while tokens and not (depth == 0 and tokens[0] == "}"):
        token = tokens.popleft()
        if token in "{([":
            depth += 1
        elif token in "})]":
            depth -= 1
        if depth == 0 and token in "};,":
            return


def read_child(parent: Module, tokens: deque[str]) -> None:
    name = tokens.popleft()
    child = Module(parent.file, parent.folder / name, parent)
    parent.children[name] = child
    if tokens.popleft() == ";":
        beside = parent.folder / f"{name}.rs"
        child.file = beside if beside.exists() else child.folder / "mod.rs"
        tokens = tokens_of(child.file)
    read_module(child, tokens)


def read_module(module: Module, tokens: deque[str]) -> None:
    """Reads up to the end of the file, or up to the brace that closes an inline module."""
    depth = 0
    previous = ""
    while tokens and depth >= 0:
        if tokens[0] == "#" and all(a == b for a, b in zip(tokens, TEST_ONLY, strict=False)):
            skip_item(tokens)
            continue
        token = tokens.popleft()
        if token == "pub" and tokens[0] == "(":
            while tokens.popleft() != ")":
                pass
        elif token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        elif token == "mod":
            read_child(module, tokens)
        elif token == "use" and tokens[0] != "<":
            read_use(module, tokens, is_public=previous == "pub")
        elif previous in DEFINITIONS:
            if depth == 0:
                module.defined.add(token)
        elif token.isidentifier() and previous not in (".", "::"):
            module.mentioned.add(read_path(token, tokens))
        previous = token


@dataclass(frozen=True)
class Target:
    """A module, or else an item that the module defines."""

    module: Module
    is_item: bool


# The look-ups that are under way. Globs and aliases may lead back to one of them.
Trail = frozenset[tuple[Module, str, bool]]


def look_up(module: Module, name: str, trail: Trail, *, wants_module: bool) -> Target | None:
    """A function and a module may share a name; `wants_module` says which one to prefer."""
    step = (module, name, wants_module)
    if step in trail:
        return None
    trail |= {step}
    modules = {"crate": module.root(), "self": module, "super": module.parent, **module.children}
    named_module = modules.get(name)
    is_item_too = name in module.defined or name in module.aliases
    if named_module and (wants_module or not is_item_too):
        return Target(named_module, is_item=False)
    if name in module.defined:
        return Target(module, is_item=True)
    if name in module.aliases:
        return resolve(module, module.aliases[name], trail, wants_module=wants_module)
    for glob in module.globs:
        source = resolve(module, glob, trail, wants_module=True)
        if source and not source.is_item and (found := look_up(source.module, name, trail, wants_module=wants_module)):
            return found
    return None


def resolve(module: Module, path: RustPath, trail: Trail, *, wants_module: bool) -> Target | None:
    """`None` for a path that leads out of the crate, or names a local variable."""
    target = look_up(module, path[0], trail, wants_module=wants_module or len(path) > 1)
    if target is None or target.is_item or len(path) == 1:
        return target
    return resolve(target.module, path[1:], trail, wants_module=wants_module)


def imports_of(root_file: Path) -> Graph:
    root = Module(root_file, root_file.parent, None)
    read_module(root, tokens_of(root_file))
    graph: Graph = {}
    for module in root.walk():
        imports = graph.setdefault(module.file, {})
        for path in sorted(module.mentioned):
            target = resolve(module, path, frozenset(), wants_module=False)
            if target and target.is_item and target.module.file != module.file:
                imports.setdefault(target.module.file, "::".join(path))
    return graph


def shortest_circle(graph: Graph, start: Path) -> list[Path] | None:
    routes = deque([[start]])
    seen = {start}
    while routes:
        route = routes.popleft()
        if start in graph[route[-1]]:
            return route
        for file in sorted(graph[route[-1]].keys() - seen):
            seen.add(file)
            routes.append([*route, file])
    return None


def circles(graph: Graph) -> list[list[Path]]:
    """The shortest circle through each file that is in one."""
    found: dict[frozenset[Path], list[Path]] = {}
    for file in sorted(graph):
        if circle := shortest_circle(graph, file):
            found.setdefault(frozenset(circle), circle)
    return list(found.values())


def main(arguments: list[str]) -> int:
    crates = [Path(argument) for argument in arguments] or sorted(Path(__file__).parent.parent.glob("crates/*/"))
    count = 0
    for crate in crates:
        roots = [file for file in (crate / "src/lib.rs", crate / "src/main.rs") if file.exists()]
        if not roots:
            print(f"{crate} has no src/lib.rs or src/main.rs", file=sys.stderr)
            return 2
        for root in roots:
            graph = imports_of(root)
            for circle in circles(graph):
                count += 1
                print(f"An import circle in {crate.name}:")
                for file, imported in zip(circle, [*circle[1:], circle[0]], strict=True):
                    names = [path.relative_to(root.parent) for path in (file, imported)]
                    print(f"  {names[0]} uses {graph[file][imported]} from {names[1]}")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
