"""Suites, fills, the exact reference and the golden writer."""
