"""The embedding model, the queue that feeds it, and the tables that keep and search its vectors."""
