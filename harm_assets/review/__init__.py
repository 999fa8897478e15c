"""Labelling by people: choosing the rows, a local web page, and spreadsheets."""
