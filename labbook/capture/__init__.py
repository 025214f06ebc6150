"""Turns the edits and checks that hooks see into attempts, and guards against their repeats."""
