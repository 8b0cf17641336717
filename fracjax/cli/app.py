"""The ``fracjax`` command. Its modules import nothing heavy until a command runs."""

from importlib.metadata import version
from typing import Annotated

import typer

from fracjax.cli.demo import demo
from fracjax.cli.dfn import dfn
from fracjax.cli.experiment import experiment
from fracjax.cli.facets import facets
from fracjax.cli.lengths import lengths
from fracjax.cli.network import network
from fracjax.cli.output import Command
from fracjax.cli.planes import planes
from fracjax.cli.report import report
from fracjax.cli.spacing import spacing

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (report, lengths, spacing, network, planes, facets, dfn, experiment, demo):
    app.command(cls=Command)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fracjax {version('fracjax')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Unbiased statistics of fracture traces and planes."""
