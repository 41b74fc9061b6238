"""The HTTP service and the annotation page. They need the extra `serve`."""
