"""Having the system poll each job: units, stubs, and whether they work."""
