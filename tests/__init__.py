"""The tests. Their directories mirror the packages of automaton/."""
