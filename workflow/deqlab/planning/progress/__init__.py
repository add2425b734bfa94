"""Following a run: what its jobs report, what its controller records, and what the console shows. No torch."""
