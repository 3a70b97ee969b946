"""Many files: plan what is needed, do it on a pool of workers, and record it."""
