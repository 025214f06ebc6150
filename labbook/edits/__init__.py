"""Compares texts, and knows an edit when it is made again."""
