"""From a scene to its labels: in memory, frame by frame, or in windows. All three give one `Segmentation`."""
