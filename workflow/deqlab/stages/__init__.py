"""One thin entry point per rule: read files, call the library, write files."""

import gc
import sys

# Importing torch makes a great many lasting objects, and collecting among them is a third of a
# job's start-up. The runner switches the collector on again.
if sys.argv[0] == "-m":
    gc.disable()
