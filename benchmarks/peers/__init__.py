"""Workers that run the peers in environments of their own, and the files that they exchange with compare.py."""
