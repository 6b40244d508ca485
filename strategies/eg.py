"""Exponentiated gradient, at several learning rates. To choose one without hindsight, use kfold_select."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import EGStrategy, ResultAnalyzer

if __name__ == "__main__":  # Needed where several processes run.
    cerebro = bt.Cerebro(maxcpus=1, stdstats=False)  # Raise maxcpus for a long sweep.
    add_market(cerebro, ub.sample("tech"))
    cerebro.broker.setcommission(commission=0.001)
    cerebro.optstrategy(EGStrategy, eta=[0.01, 0.05, 0.5], rebalance="monthly")
    cerebro.addanalyzer(ResultAnalyzer, _name="result")

    for (run,) in cerebro.run():
        figures = run.analyzers.result.get_analysis()
        print(f"eta {run.p.eta:<5} wealth {figures['final_wealth']:.4f}  Sharpe {figures['sharpe']:.2f}")
