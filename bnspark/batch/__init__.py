"""Whole jobs, from input files to published output, on any engine."""
