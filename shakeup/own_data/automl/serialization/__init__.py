"""Fitted ensembles as data: writing and reading format 2, and converting format 1."""
