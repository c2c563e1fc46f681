"""`just bench`: the rig against its peers and its limits. docs/performance.md gives the method."""
