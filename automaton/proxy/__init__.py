"""The sandbox's only network access: the model gateway, and an HTTP proxy for listed hosts."""
