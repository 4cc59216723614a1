"""A local page over the same data as the commands. Each page is a module and a template of the same name."""
