"""The one model: batches of samples, interned frames, a stack trie, filters and totals."""
