"""Users' own models: subclasses of `Model`, and scikit-learn estimators."""
