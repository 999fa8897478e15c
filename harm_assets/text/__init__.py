"""Text handling that tables, configs and replies share: decoding, short values and reasoning marks."""
