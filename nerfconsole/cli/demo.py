import click

from nerfconsole.cli.terminal import open_console
from nerfconsole.config import Home
from nerfconsole.watch.demo import play_demo, prepare_demo


@click.command()
@click.option("--path", is_flag=True, help="Only print the demo's folder, for NERFCONSOLE_HOME.")
@click.option("--play", is_flag=True, hidden=True, help="Fill the demo in, as its console watches.")
def command(path: bool, play: bool) -> None:
    """Open the console on simulated models, in a store of their own. Needs no key or network."""
    if path:
        click.echo(prepare_demo(Home.find()).path)
    elif play:
        play_demo(Home.find())
    else:
        open_console(Home.find(), demo=True)
