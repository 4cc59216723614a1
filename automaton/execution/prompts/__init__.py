"""The prompts of each role, and the code that renders them."""
