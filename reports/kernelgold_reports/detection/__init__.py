"""Change point detection on a matrix of logarithms, with one row per series and one column per run.

docs/changes.md explains the method. Constants marked "tuned" were selected with
reports/benchmarks/detection.py on blocks 0 and 1 of its recording.
"""
