"""The embedding model, and the LanceDB tables that keep its vectors."""
