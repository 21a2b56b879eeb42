"""Anonymous code, which a JIT names in /tmp/perf-PID.map."""
