"""`labbook install`: fetch the embedding model ahead of time, and optionally set up the GPU."""

from __future__ import annotations

from pathlib import Path

import click


@click.command("install")
@click.option("--gpu", is_flag=True, help="Also install onnxruntime-gpu and its CUDA libraries (about 2 GB).")
@click.option("--model", metavar="NAME", help="Fetch this model instead of the one in your settings.")
def install(gpu: bool, model: str | None) -> None:
    """Download the embedding model now, so that the first search need not wait for it."""
    # Every command imports this module, and most need none of these.
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    from labbook.base.settings import load_settings
    from labbook.errors import LabbookError
    from labbook.vectors import gpu as cuda
    from labbook.vectors.embedder import Embedder

    console = Console(stderr=True)
    if gpu:
        try:
            with console.status("Installing onnxruntime-gpu and its CUDA libraries", spinner="line"):
                folder = cuda.install()
        except (LabbookError, OSError) as error:
            raise click.ClickException(str(error)) from error
        click.echo(f"The GPU build of ONNX Runtime is in {folder}. Delete that folder to undo this.")

    embedder = Embedder(model or load_settings(Path.cwd()).model or None)
    columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        while not embedder.settle(0.1) and (status := embedder.status()).state != "unavailable":
            done, total = embedder.downloaded
            bar.update(task, description=status.state.capitalize(), completed=done, total=total or None)

    status = embedder.status()
    if status.state != "ready":
        raise click.ClickException(
            f"The model {status.name} could not be loaded: {status.detail}. "
            "Until then, labbook matches by keyword."
        )
    click.echo(f"The model {status.name} is ready, and runs on {status.provider}.")
    if status.detail and cuda.is_installed():
        click.echo(f"It is not on the GPU: {status.detail}.")
    if gpu:
        click.echo("A running service keeps its provider until `labbook stop`.")
