"""What is kept on disk: the journal, the shared files and the indexes built from them."""
