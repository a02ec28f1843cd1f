"""Grading on a push, and fetching and posting the grade of record."""
