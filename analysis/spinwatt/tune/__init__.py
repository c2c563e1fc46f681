"""Searches for the spin budget, or the setting of a program, that costs least and meets a goal."""
