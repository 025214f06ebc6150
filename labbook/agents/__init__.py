"""What the agents' clients send to a hook, and what they accept in reply. Standard library only."""
