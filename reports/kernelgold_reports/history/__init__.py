"""Reads result files, and stores and queries them in SQLite."""
