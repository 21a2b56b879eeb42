"""perf_event_open, ring buffers, event names and existing processes."""
