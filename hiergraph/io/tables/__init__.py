"""Rows and cells: delimited text, Excel, JSON Lines, Parquet and pandas frames."""
