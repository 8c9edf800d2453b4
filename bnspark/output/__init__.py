"""Tables of results, written by tasks in parts and published whole."""
