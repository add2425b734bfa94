"""One entry point per rule: read files, call the library, write files.

`runner`, `device` and `job` are the interface of a stage, and `support` holds what is behind it.
"""

import gc
import sys

from deqlab.stages.support.warm_start import hand_over

if sys.argv[0] == "-m":
    hand_over()
    # Importing torch makes a great many lasting objects, and collecting among them is a third of a
    # job's start-up. The runner switches the collector on again.
    gc.disable()
