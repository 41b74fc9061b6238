"""The names expert: where and how well a text has each label's names."""
