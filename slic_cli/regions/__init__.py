"""What a label map gives: statistics, renders, a graph and quality metrics."""
