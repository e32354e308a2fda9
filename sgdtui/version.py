"""The release. It has a module of its own, which any layer may import."""

__version__ = "0.1.0"
