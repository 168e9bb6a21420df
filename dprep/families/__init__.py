"""What the steps of a family share."""
