"""Record linkage: which pairs of rows to compare, how they agree, and what that is worth."""
