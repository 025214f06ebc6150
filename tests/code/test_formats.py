"""Code that lives inside another format: notebooks, Terraform, and the scripts of web components."""

import base64
import json
import random
import sqlite3
import zlib
from contextlib import closing

import pytest

from labbook.code.answer import render
from labbook.syntax.definitions import defined_names
from tests.code.conftest import opened, paths, write

LOAD = 'def load_events(path):\n    """Read the click stream."""\n    return read_parquet(path)'


def notebook(image_bytes=20_000, split=True, indent=1, more=(), language="python"):
    image = base64.b64encode(random.Random(0).randbytes(image_bytes)).decode()
    outputs = [{"data": {"image/png": image, "application/json": {"source": ["zeppelin"]}}}]
    cells = [
        ("markdown", f"# Churn\n\nWhy subscribers cancel. ![plot](data:image/png;base64,{image})"),
        ("code", "%matplotlib inline\nplot(load_events('a'), load_events('b'))"),
        ("code", ""),
        ("code", f"import pandas\n\n{LOAD}"),
        *(("code", source) for source in more),
    ]
    listed = [
        {"cell_type": kind, "outputs": outputs, "source": source.splitlines(True) if split else source}
        for kind, source in cells
    ]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}}, indent=indent)


@pytest.mark.parametrize("image_bytes", [100, 20_000, 400_000])
def test_a_notebook_is_found_by_its_cells_at_the_lines_of_its_file(index, root, image_bytes):
    text = notebook(image_bytes)
    write(root, {"churn.ipynb": text, "use.py": "load_events(1)\nload_events(2)\n"})
    assert index.scan().notes == ()
    found = index.search("load_events")
    hit = found.hits[0]
    assert (hit.path, hit.symbol, hit.text) == ("churn.ipynb", "load_events (cell-3)", LOAD)
    held = text.split("\n")[hit.first - 1 : hit.last]
    assert "".join(json.loads(line.rstrip(",")) for line in held) == LOAD
    assert f"```python\n{LOAD}\n```" in render("load_events", found, {})
    prose = index.search("why subscribers cancel").hits[0]
    assert (prose.symbol, prose.language) == ("Churn (cell-0)", "markdown")
    assert prose.text.endswith("base64,…)")
    assert "No word of the query" in index.search("zeppelin").notes[0]


@pytest.mark.parametrize("layout", [{"split": False}, {"indent": None}])
def test_a_cell_on_one_line_of_its_file_is_at_that_line(index, root, layout):
    text = notebook(**layout, more=["".join(f"column_{n} = smooth({'x' * 60})\n" for n in range(39))])
    write(root, {"churn.ipynb": text})
    hit = index.search("load_events").hits[0]
    assert (hit.text, hit.last) == (LOAD, hit.first)
    assert "def load_events" in text.split("\n")[hit.first - 1]
    found = index.search("smooth")
    line = next(each.first for each in found.hits if "smooth" in each.text)
    assert f"(lines {line}-{line} shown)" in render("smooth", found, {})


def test_a_notebook_has_the_languages_of_its_cells(index, root):
    fit = "fit_curve <- function(x) {\n  lm(x)\n}"
    write(root, {"a.ipynb": notebook(), "b.ipynb": notebook(language="R", more=[fit])})
    assert paths(index.search("plot", language="python")) == ["a.ipynb"]
    assert sorted(paths(index.search("plot", language="ipynb"))) == ["a.ipynb", "b.ipynb"]
    assert index.search("fit_curve", language="r").hits[0].symbol == "fit_curve (cell-4)"
    assert (
        defined_names("a.ipynb", notebook().encode()) == index.files()["a.ipynb"].symbols == {"load_events"}
    )


def test_a_secret_in_a_cell_is_not_stored(index, root, store):
    write(root, {"a.ipynb": notebook(more=['db_password = "hunter2-x9Qz"\nconnect_warehouse()'])})
    assert "connect_warehouse" in index.search("connect_warehouse").hits[0].text
    assert not any(b"hunter2" in file.read_bytes() for file in (store / "code").iterdir())


@pytest.mark.parametrize("text", ['<<<<<<< HEAD\n{"cells": "walrus"', '["walrus"]', '{"cells": ["walrus"]}'])
def test_a_broken_notebook_is_searched_as_text(index, root, text):
    write(root, {"a.ipynb": text})
    assert "walrus" in index.search("walrus").hits[0].text


TERRAFORM = """\
# Where the load balancer writes.
resource "aws_s3_bucket" "access_logs" {
  bucket = "logs-}-${var.region}" # }
  policy = <<EOF
}
resource "not" "this" {
EOF
}

resource "aws_iam_role" "build-runner" {
  name = "runner"
}

data "aws_ami" "ubuntu" { most_recent = true }

variable "region" {
  type = string
}

module "vpc" {
  source = "./vpc"
}

locals {
  common_tags = {
    team = "core"
  }
  zone = "a"
}
"""
USES = "".join(
    f'output "o{n}" {{\n  value = [aws_s3_bucket.access_logs.id, aws_iam_role.build-runner.arn, var.region,\n'
    "    data.aws_ami.ubuntu.id, module.vpc.id, local.common_tags]\n}\n\n"
    for n in range(4)
)
SVELTE = """\
<!-- <script>function retired() {}</script> -->
<script lang="ts" generics="T extends Map<string, number>">
  // Empties the basket.
  const clearCart = async (): Promise<void> => {
    items = [];
  };
  export function addItem(item: T) {
    items.push(item);
  }
</script>

<p>function of the cart</p>
"""
VUE = """\
<template>
  <button @click="submitOrder">Pay</button>
</template>
<script>
export default {
  methods: {
    submitOrder() {
      post(this.order);
    },
  },
};
</script>
"""
FILES = {
    "infra/main.tf": TERRAFORM,
    "infra/access_logs_outputs.tf": USES,
    "ui/Cart.svelte": SVELTE,
    "ui/Pay.vue": VUE,
    "ui/Post.astro": "---\nconst formatDate = (day) => {\n  return day.iso;\n};\n---\n<p>{formatDate(now)}</p>\n",
    "ui/uses.js": "clearCart(); addItem(); submitOrder(); formatDate();\n" * 5,
}


def test_a_block_or_a_function_searched_by_name_comes_first(index, root):
    write(root, FILES)
    expected = {
        "access_logs": "infra/main.tf:1-8 aws_s3_bucket.access_logs",
        "aws_s3_bucket.access_logs": "infra/main.tf:1-8 aws_s3_bucket.access_logs",
        'resource "aws_s3_bucket" "access_logs"': "infra/main.tf:1-8 aws_s3_bucket.access_logs",
        "build-runner": "infra/main.tf:10-12 aws_iam_role.build-runner",
        "aws_iam_role.build-runner": "infra/main.tf:10-12 aws_iam_role.build-runner",
        "data.aws_ami.ubuntu": "infra/main.tf:14-14 aws_ami.ubuntu",
        "var.region": "infra/main.tf:16-18 var.region",
        "module.vpc": "infra/main.tf:20-22 module.vpc",
        "local.common_tags": "infra/main.tf:25-27 local.common_tags",
        "clearCart": "ui/Cart.svelte:3-6 clearCart",
        "addItem": "ui/Cart.svelte:7-9 addItem",
        "submitOrder": "ui/Pay.vue:7-9 submitOrder",
        "formatDate": "ui/Post.astro:2-4 formatDate",
    }
    firsts = {query: index.search(query).hits[0] for query in expected}
    assert {query: f"{h.path}:{h.first}-{h.last} {h.symbol}" for query, h in firsts.items()} == expected


def test_markup_comments_and_heredocs_define_nothing():
    assert defined_names("Cart.svelte", SVELTE.encode()) == {"clearCart", "addItem"}
    assert not {"this", "team", "bucket"} & defined_names("main.tf", TERRAFORM.encode())


def test_an_index_of_the_first_release_takes_in_the_notebook_that_it_passed_over(store, embedder, root):
    write(root, {"churn.ipynb": notebook()})
    with opened(store, embedder) as library:
        library.tree(root).scan()
    with closing(sqlite3.connect(store / "code/catalog.sqlite")) as db:
        db.executescript(f"UPDATE files SET key = ''; PRAGMA user_version = {zlib.crc32(b'4 0.1.0') >> 1};")
    for _ in ("brought up to date", "read back"):
        with opened(store, embedder) as library:
            assert library.tree(root).search("load_events").hits[0].symbol == "load_events (cell-3)"
