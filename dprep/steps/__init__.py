"""The steps, one file per family. Every module here is loaded by the registry."""
