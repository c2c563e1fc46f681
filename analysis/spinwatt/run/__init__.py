"""Reads a run folder, and refuses one that is damaged."""
