"""SLIC on arrays. `slic.py` calls the stages; tuning.py holds the constants, and kernels/ the tricks for speed."""

import numpy as np

# glibc returns freed memory to the system unless it has seen a larger block freed, and the page faults on taking it
# back cost as much as the arithmetic. Freeing one untouched block raises that limit.
np.empty(30 << 20, np.uint8)
