import click

from nerfconsole.cli.output import tell
from nerfconsole.cli.terminal import open_console, require_terminal
from nerfconsole.config import Home
from nerfconsole.watch.demo import prepare_demo


@click.command()
@click.option("--path", is_flag=True, help="Only print the demo's folder, for NERFCONSOLE_HOME.")
def command(path: bool) -> None:
    """Open the console on simulated models, in a store of their own. Needs no key or network."""
    if path:
        click.echo(prepare_demo(Home.find()).path)
        return
    require_terminal()
    tell("Simulating a few weeks of runs…")
    open_console(prepare_demo(Home.find()), demo=True)
