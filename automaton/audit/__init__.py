"""`audit`: a runner, and one module for each subject."""
