"""The torch parts that models and experts share. Tagging with `hybrid` never imports them."""
