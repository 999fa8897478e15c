"""`python -m recipes.harm_mini ARGS` is `harm-assets ARGS` with one more preset, `mini_recipe`."""

from harm_assets.cli import main
from harm_assets.metrics.registry import KINDS

KINDS.add("mini_recipe", "recipes.harm_mini.kind:MiniRecipe")
main()
