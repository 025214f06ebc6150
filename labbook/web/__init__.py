"""The local web page for browsing and correcting the memory."""
