from .feed import MarketFeed as MarketFeed
from .feed import add_market as add_market
from .samples import sample as sample
