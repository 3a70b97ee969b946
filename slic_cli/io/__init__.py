"""Paths in and arrays out, and back."""
