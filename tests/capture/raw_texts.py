"""Files in which raw text looks like a comment. Each has `:1` in such text, and a real comment, "at last"."""

JSON = '{"url":"http://host/a","tries":1}'


def braces(head, line):
    return f"{head} {{\n  open(1);\n  {line}\n  close(1); // at last\n}}\n"


def hashes(lines, head="", tail=""):
    return f"{head}  open(1)\n  {lines}\n  close(1) # at last\n{tail}"


FILES = {
    "raw.rs": braces("fn run()", f'let body = r#"{JSON}"#;'),
    "lines.rs": braces("fn run()", 'let body = r#"\n  see http://host/a "tries":1\n  "#;'),
    "glob.rs": braces("fn run()", 'let all = r#"\n  src/*.rs\n  "#;\n  send(r#"{"tries":1}"#); /* sent */'),
    "raw.cpp": braces("void run()", f'auto body = R"json({JSON})json";'),
    "verbatim.cs": braces("void Run()", 'var body = @"\n  http://host/a ""tries"":1";'),
    "raw.swift": braces("func run()", f'let body = #"{JSON}"#'),
    "long.go": braces("func run()", f'body := `{"filler " * 300}\n  http://host/a "tries":1\n  `'),
    "url.jsx": braces("function Run()", 'show(<p>{name} at http://host/a "tries":1 {more}</p>);'),
    "text.tsx": braces("function Run()", 'show(<p className="a">\n    one // two "tries":1\n  </p>);'),
    "text.vue": '<template>\n  <p>one // two "tries":1</p>\n</template>\n<script>\n'
    + braces("function run()", "")
    + "</script>\n",
    "text.svelte": "<script>\n"
    + braces("function run()", "")
    + '</script>\n<p>http://host/a "tries":1</p>\n',
    "heredoc.php": "<?php\n" + braces("function run()", '$body = <<<TEXT\n  # "tries":1\n  TEXT;'),
    "page.php": "<?php\n" + braces("function run()", '?>\n  <p>http://host/a "tries":1</p>\n  <?php'),
    "heredoc.rb": hashes('body = <<~TEXT\n    issue # "tries":1\n  TEXT', "def run\n", "end\n"),
    "percent.rb": hashes('body = %q(issue (a) # "tries":1)', "def run\n", "end\n"),
    "heredoc.pl": hashes('my $body = <<"TEXT";\n# "tries":1\nTEXT'),
    "heredoc.sh": hashes("cat > conf <<'EOF'\n# \"tries\":1\nEOF"),
    "heredoc.tf": hashes('body = <<-EOT\n    http://host/a "tries":1\n  EOT'),
    "long.lua": 'open(1)\nbody = [[\n  run --now "tries":1\n]]\nclose(1) -- at last\n',
    "block.yml": 'a: open(1)\nsteps:\n  - body: |\n      one\n\n      two # "tries":1\n    b: close(1) # at last\n',
}


def edits_of_code(text):
    """Edits in and beside the raw text that the first release could fingerprint, as files before and after."""
    lines = text.splitlines(True)
    yield text, text.replace("open(1)", "open(2)")
    yield text, text.replace("close(1)", "close(2)")
    yield text, text.replace("body", "other.body").replace("<p", "<div")
    yield text, text + "finish(1)\n"
    for at in range(len(lines)):
        without = "".join(lines[:at] + lines[at + 1 :])
        yield text, without
        yield without, text
