"""What tables and arrays share: named domains, splits, and signs that rows depend on each other."""
