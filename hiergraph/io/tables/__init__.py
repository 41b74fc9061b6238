"""Read and write tables: delimited text, Excel and JSON Lines. Parquet files and pandas frames are only read."""
