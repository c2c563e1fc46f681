"""`spinwatt campaign`: one plan on many Slurm nodes."""

from spinwatt.campaign.arguments import main

__all__ = ["main"]
