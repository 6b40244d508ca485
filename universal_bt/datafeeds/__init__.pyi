from .feed import MarketFeed as MarketFeed
from .feed import add_market as add_market
from .files import read_prices as read_prices
from .samples import sample as sample
