"""The carrying task: any load, from a recipe, a load file and keyframes."""
