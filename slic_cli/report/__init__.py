"""The page for checking a run by eye."""
