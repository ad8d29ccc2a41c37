"""The checks, one file for each question that they ask."""
