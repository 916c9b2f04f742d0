"""An estimate's throughput and latency against batch size, as plots."""

from collections.abc import Sequence

from cyclescope.api.wording import duration
from cyclescope.cli.output import print_line, print_table
from cyclescope.cli.plot import Axis, Series, print_plot
from cyclescope.profiler.rewrite.result import Curve


def print_curves(curves: Sequence[Curve]) -> None:
    curves = [each for each in curves if each.points]
    if not curves:
        return
    batch = Axis("batch", log=True)
    rates = [Series(c.name, [(p.batch, p.ops_per_second) for p in c.points]) for c in curves]
    waits = [Series(c.name, [(p.batch, p.latency_seconds) for p in c.points]) for c in curves]
    print_line()
    print_plot(rates, batch, Axis("Operations a second", log=True), height=12)
    print_line()
    print_plot(waits, batch, Axis("Latency", log=True, label=duration), height=8)
    print_line()
    print_table(
        ("For an operation", "Most a second", "Least latency"),
        (
            (
                curve.name,
                f"{max(point.ops_per_second for point in curve.points):,.0f}",
                duration(min(point.latency_seconds for point in curve.points)),
            )
            for curve in curves
        ),
    )
