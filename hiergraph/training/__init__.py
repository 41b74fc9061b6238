"""One way to train every model on every device."""
