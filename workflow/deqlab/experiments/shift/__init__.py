"""Distribution shift: task × cell × variants × seeds, tested beyond the training levels."""
