"""Tune EG's learning rate and its schedule by k-fold selection, and write the study beside the runs that it picks."""

import universal_bt as ub

COMMISSION = 0.001

market = ub.sample("tech")
grid = {"eta": [0.01, 0.05, 0.2, 1.0, 5.0], "rebalance": ["weekly", "monthly", "quarterly"]}
pick = ub.kfold_select(ub.ExponentiatedGradient, grid, market, folds=5, commission=COMMISSION)
print(pick)

# The folds chose on these same prices, so this run flatters the k-fold hypothesis. The estimate above does not.
policies = {"k-fold hypothesis (in sample)": pick.policy, "Untuned": ub.ExponentiatedGradient()}
print("Wrote", ub.write_report(ub.compare(policies, market, COMMISSION), "kfold_study.html", tuning=pick))
