"""Labels for an image that is larger than memory, made a window at a time. docs/large.md explains the steps."""
