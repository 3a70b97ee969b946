"""Ways to make NumPy quick. Each gives the same answer as a plain version, which its test spells out."""
