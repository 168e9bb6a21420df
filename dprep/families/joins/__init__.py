"""How a join finds its rows: by looking them up, or by pairing them into a new table."""
