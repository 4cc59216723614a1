"""The limits on a job's memory, processes and disk. `monitor` applies them; the other modules measure."""
