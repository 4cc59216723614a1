"""How deep the seeded suites go: a quick part in every test run, and all of it under scripts/prove."""

import os

LONG = os.environ.get("AUTOMATON_TEST_DEPTH") == "long"
