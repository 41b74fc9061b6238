"""The formats that users bring. Plain records go in and out."""
