"""Branch stacks: histories, ranges and software tracing."""
