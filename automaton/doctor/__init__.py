"""Whether a night could run here, and what will stop while the operator is away."""
