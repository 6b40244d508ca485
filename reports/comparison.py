"""Compare strategies after commission, and write the report, the figures and one strategy's trades."""

import universal_bt as ub
from universal_bt.reports import comparison_table, write_csv

COMMISSION = 0.001

market = ub.sample("tech")
policies = [ub.Universal(), ub.ExponentiatedGradient(eta=0.1), ub.best_crp(market, COMMISSION), ub.BuyAndHold()]
results = ub.compare(policies, market, COMMISSION)

figures = comparison_table(results, benchmark="MSFT", risk_free=0.02)
print(figures[["final_wealth", "cagr", "sharpe", "max_drawdown", "beta"]].round(3))

write_csv(figures, "figures.csv")
results[0].to_csv("trades.csv", "trades", capital=100_000)
print("Wrote", ub.write_report(results, "comparison.html", benchmark="MSFT", risk_free=0.02))
