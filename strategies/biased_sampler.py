"""The biased sampler: UNIVERSAL from random portfolios, drawn in proportion to their wealth."""

import backtrader as bt

import universal_bt as ub
from universal_bt.datafeeds import add_market
from universal_bt.strategies import BiasedSamplerStrategy, NaiveCommission, ResultAnalyzer

cerebro = bt.Cerebro()
add_market(cerebro, ub.sample("tech"))
cerebro.broker.set_coc(True)  # Fill at the deciding close, as the thesis does.
cerebro.broker.addcommissioninfo(NaiveCommission(commission=0.002))
cerebro.addstrategy(BiasedSamplerStrategy, seed=1)
cerebro.addanalyzer(ResultAnalyzer, _name="result")
(strategy,) = cerebro.run()

result = strategy.analyzers.result.result()
print(result)
print(f"Standard error of its log wealth: {result.diagnostics['standard_error']:.5f}")
