"""Reads datasets of cases from files."""

from niceeval._datasets.load import load_cases

__all__ = ["load_cases"]
