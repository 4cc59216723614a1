"""Operations on proposals and work that the CLI and the dashboard share."""
