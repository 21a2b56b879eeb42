"""Which process, thread and mapping an address belonged to at a given time."""
