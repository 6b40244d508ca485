"""Ask whether the same stocks lead week after week, and write the answer to tree_analysis.html."""

import universal_bt as ub
from universal_bt.analysis import leadership

market = ub.sample("tech")
study = leadership(market, by="leader")
print(study)
print(study.costs.table().round(2).to_string(index=False))

# A result works too: each bar then picks the asset with the largest trade.
print(leadership(ub.backtest(ub.ExponentiatedGradient(), market, commission=0.001)))

ub.write_report([], "tree_analysis.html", trees=study)
