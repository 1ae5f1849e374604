import click

from sensorgate.tools.demo.show import run


@click.command("demo")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8780,
    show_default=True,
    help="The dashboard's port. If it is busy, a free one is taken.",
)
@click.option(
    "--seconds", type=click.FloatRange(min=0), help="Stop after showing values for this long."
)
def command(port: int, seconds: float | None) -> None:
    """Watch simulated faulty sensors being cleaned.

    Starts a broker, a farm's sensors with four days of past, and the gateway, all on loopback.
    It leaves nothing behind.
    """
    run(port, seconds)
