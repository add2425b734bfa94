"""One thin entry point per rule: read files, call the library, write files."""
