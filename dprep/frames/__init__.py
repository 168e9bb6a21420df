"""The kinds of data that the Python API takes, and gives back."""
