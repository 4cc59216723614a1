"""What the operator does with proposals."""
