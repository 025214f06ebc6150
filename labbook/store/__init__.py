"""The journal, the shared files and the work trees that hold them."""
