"""One entry point per rule: read files, call the library, write files.

`runner`, `device` and `job` are the interface of a stage, and `support` holds what is behind it.
"""

import gc
import os
import sys

from deqlab.core.environment import NO_COMPILER
from deqlab.stages.support.warm_start import hand_over

if sys.argv[0] == "-m":
    hand_over()
    # For a stage that is run by hand.
    os.environ.update(NO_COMPILER | dict(os.environ))
    # Importing torch makes a great many lasting objects, and collecting among them is a third of a
    # job's start-up. The runner switches the collector on again.
    gc.disable()
