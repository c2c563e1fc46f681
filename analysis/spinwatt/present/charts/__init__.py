"""Chooses what each figure shows. Every number comes from a finished table."""
