"""`spinwatt campaign`: one plan on many Slurm nodes."""
