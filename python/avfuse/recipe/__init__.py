"""The staged recipes behind `avfuse run`."""
