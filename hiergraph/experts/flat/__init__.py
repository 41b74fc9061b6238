"""The flat expert: sparse SVMs for labels as they were assigned, which take no notice of the hierarchy."""
