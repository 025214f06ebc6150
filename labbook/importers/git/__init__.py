"""Imports the changes that git's history took back."""
