"""The perf.data format: header, attributes, records, features and compression."""
