"""The `avcap` command. Heavy imports wait inside each verb, so that `--help` is instant."""

import gc
import sys
from typing import Annotated

import typer

from avcap.commands import caption, compare, features, find, init, mbr, memory, run, score
from avcap.core.errors import UserError
from avcap.core.interrupts import exit_at_once_on_interrupt
from avcap.kernels.host import tune_own_process

app = typer.Typer(
    help="Learn to describe videos from what they show and how they sound.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("init")(init.command)
app.command("run", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(run.command)
app.command("features")(features.command)
app.command("caption")(caption.command)
app.command("find")(find.command)
app.command("memory")(memory.command)
app.command("mbr")(mbr.command)
app.command("score")(score.command)
app.command("compare")(compare.command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"avcap {version('avcap')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that come before a verb."""


def main() -> None:
    if sys.argv[1:2] != ["run"]:  # its jobs would inherit these settings, and they choose their own
        tune_own_process()
    exit_at_once_on_interrupt()
    try:
        app()
    except (UserError, OSError) as error:
        sys.exit(f"avcap: {error}")
    finally:
        gc.freeze()  # or else Python, on its way out, spends half a second searching torch's objects for cycles
