"""Where a model comes from, and what it offers: a module, a batch and a loss."""
