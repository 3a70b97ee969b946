"""Which files make an input, which inputs belong together, and whether they have changed."""
