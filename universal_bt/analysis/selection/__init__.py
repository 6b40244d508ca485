"""k-fold selection of a strategy's parameters, and the checks that stand beside it."""
