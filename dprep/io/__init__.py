"""Where blocks come from and where they go."""
