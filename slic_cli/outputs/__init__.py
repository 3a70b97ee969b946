"""The files that are made from a `Segmentation`. kinds.py declares each kind, and driver.py makes them all."""
