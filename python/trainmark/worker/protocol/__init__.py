"""What the worker and the agent say to each other. Imports only the standard library."""
