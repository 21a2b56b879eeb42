"""Tracepoints and probes: tracefs, tracing data and event formats."""
