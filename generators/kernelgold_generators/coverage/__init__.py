"""Measures which combinations of an operator's classes cases cover, and generates the others."""
