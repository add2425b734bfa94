"""Moved to `deqlab.analysis.probes`."""

from deqlab.analysis.probes import Resuming as Resuming
from deqlab.analysis.probes import joined as joined
from deqlab.analysis.probes import sharing_passes as sharing_passes
