"""How a model is replicated, sharded or split among several ranks."""
