"""How alike the columns of two tables are, and which of them are the same."""
