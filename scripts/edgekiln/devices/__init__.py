"""All that is known of each vendor: limits, rewrites, tool calls and config files."""
