"""How the models that ship in the package are trained. Run these from a checkout: they are not installed."""
