"""One result at a glance: a plotly figure, and the card that a notebook shows."""

from typing import TYPE_CHECKING

import numpy as np

from ..result import Result
from .comparison import Comparison, span_of
from .page import THEME, template
from .performance import drawdown_chart, growth_chart
from .portfolio import holdings_chart
from .section import table
from .traces import label, thin

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def figure_of(result: Result) -> "Figure":
    """Wealth, drawdown and weights, over one axis of time."""
    from plotly.subplots import make_subplots

    comparison = Comparison(result)
    charts = [growth_chart(comparison), drawdown_chart(comparison), holdings_chart(result)]
    figure = make_subplots(rows=3, shared_xaxes=True, vertical_spacing=0.04, row_heights=[0.45, 0.2, 0.35])
    for row, (chart, meaning) in enumerate(zip(charts, ["Wealth", "Drawdown", "Weights"], strict=True), start=1):
        for trace in chart.traces:
            figure.add_trace({**trace, "showlegend": chart is charts[-1]}, row=row, col=1)
        figure.update_xaxes(chart.layout["xaxis"], row=row)
        figure.update_yaxes({"title": {"text": meaning}} | chart.layout["yaxis"], row=row)
    legend = {"y": -0.06, "yanchor": "top"}
    title = label(comparison.results[0].name)
    return figure.update_layout(template=THEME, title=title, height=720, margin_t=48, legend=legend, hovermode="x")


def card_of(result: Result) -> str:
    """The main figures and a line of log wealth, as HTML that needs no script."""
    comparison = Comparison(result)
    logs = result.account.log_wealth
    logs = np.maximum(logs, logs[np.isfinite(logs)].min() - np.isinf(logs[-1]))  # Ruin drops to the floor.
    rows = thin(logs, 400)
    across, down = 600 * rows / rows[-1], 2 + 96 * (logs.max() - logs[rows]) / (np.ptp(logs) or 1)
    figures = table(*comparison.shown("log_wealth", "cagr", "volatility", "sharpe", "max_drawdown", "turnover"))
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
    return template("card.html").render(table=figures, points=points, span=span_of(result.market), per=comparison.per)
