"""Settings of a job's process. Each script imports this first, so that they apply during its slow imports too."""

import gc

from avcap.core.interrupts import exit_at_once_on_interrupt

exit_at_once_on_interrupt()
# Importing torch makes so many objects that searching them for cycles would take a sixth of the time.
gc.set_threshold(100_000)
