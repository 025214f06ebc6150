"""Turns the edits and test runs that hooks see into attempts, and knows an edit when it comes again."""
