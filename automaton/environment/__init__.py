"""What a project needs besides its files: toolchains, dependencies, build caches and test servers."""
