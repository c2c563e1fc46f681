"""`program`: the user's own command, under each of several settings."""
