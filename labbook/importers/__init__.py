"""Memory from before labbook."""
