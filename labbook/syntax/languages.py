"""Tells a file's language from its name."""

from __future__ import annotations

_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts tsx mts cts",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c h",
    "cpp": "cpp cc cxx c++ hpp hh hxx h++ ipp inl tpp cu cuh ino",
    "csharp": "cs csx",
    "ruby": "rb rake gemspec ru",
    "php": "php phtml",
    "bash": "sh bash zsh ksh bats",
    "kotlin": "kt kts",
    "swift": "swift",
    "scala": "scala sc sbt",
    "lua": "lua",
    "astro": "astro",
    "clojure": "clj cljs cljc",
    "cython": "pyx pxd pxi",
    "dart": "dart",
    "elixir": "ex exs",
    "erlang": "erl hrl",
    "fsharp": "fs fsx",
    "graphql": "graphql gql",
    "groovy": "groovy gradle",
    "haskell": "hs",
    "hcl": "tf hcl",
    "julia": "jl",
    "jupyter": "ipynb",
    "nim": "nim",
    "objc": "m mm",
    "ocaml": "ml mli",
    "perl": "pl pm",
    "powershell": "ps1 psm1",
    "protobuf": "proto",
    "r": "r",
    "solidity": "sol",
    "sql": "sql",
    "svelte": "svelte",
    "vue": "vue",
    "zig": "zig",
    "cmake": "cmake",
    "css": "css scss sass less",
    "dockerfile": "dockerfile",
    "html": "html htm",
    "make": "mk",
    "markdown": "md markdown mdx mdc",
    "rst": "rst",
    "text": "txt",
    "ini": "ini cfg conf properties",
    "json": "json jsonc json5 jsonl",
    "toml": "toml",
    "xml": "xml xsd plist csproj",
    "yaml": "yaml yml",
}
_BY_EXTENSION = {extension: name for name, known in _EXTENSIONS.items() for extension in known.split()}
_BY_NAME = {
    "cmakelists.txt": "cmake",
    "dockerfile": "dockerfile",
    "gemfile": "ruby",
    "makefile": "make",
    "rakefile": "ruby",
}
_ALIASES = {
    "c#": "csharp",
    "c-sharp": "csharp",
    "c_sharp": "csharp",
    "golang": "go",
    "node": "javascript",
    "shell": "bash",
    "terraform": "hcl",
}

LANGUAGES = frozenset(_EXTENSIONS)
# Languages of documents and data, as opposed to programs.
NOT_CODE = frozenset({"html", "ini", "json", "markdown", "rst", "text", "toml", "xml", "yaml"})


def language_of(path: str, text: str = "") -> str:
    """The language of `path`. Its text settles scripts without an extension, and C++ in a `.h`."""
    name = path.rpartition("/")[2].lower()
    extension = name.rpartition(".")[2] if "." in name else ""
    if extension == "h" and any(clue in text for clue in ("\nnamespace ", "\nclass ", "\ntemplate", "std::")):
        return "cpp"
    if known := _BY_NAME.get(name) or _BY_EXTENSION.get(extension):
        return known
    if text.startswith("#!"):
        words = text[:200].partition("\n")[0].replace("/", " ").split()
        for word in words[1:]:
            if (program := language_named(word.rstrip("0123456789."))) in _EXTENSIONS:
                return program
    return "text"


def language_named(name: str) -> str:
    """Understand a language as a caller may spell it: `Python`, `py`, `.ts`, `C#`."""
    name = name.strip().lower().lstrip(".")
    return name if name in _EXTENSIONS else _ALIASES.get(name) or _BY_EXTENSION.get(name, name)
