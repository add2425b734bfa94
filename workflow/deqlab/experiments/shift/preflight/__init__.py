"""The checks of an experiment on distribution shift, before any job starts."""
