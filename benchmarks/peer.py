"""Runs in the peer's environment: times one of its algorithms on the relatives that arrive on stdin."""

import ast
import json
import sys
import time

import numpy as np
import pandas as pd
from universal import algos

request = json.load(sys.stdin)
relatives = np.array(request["relatives"])
prices = pd.DataFrame(np.vstack([np.ones(relatives.shape[1]), relatives]).cumprod(axis=0))
call = ast.parse(request["algorithm"], mode="eval").body
parameters = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}

times: list[float] = []
while len(times) < 3 and sum(times) < 5:
    start = time.perf_counter()
    wealth = getattr(algos, call.func.id)(**parameters).run(prices).total_wealth
    times.append(time.perf_counter() - start)
print(wealth, min(times))
