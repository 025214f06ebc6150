"""What every package may use: the project, settings, redaction, files, text and git."""
