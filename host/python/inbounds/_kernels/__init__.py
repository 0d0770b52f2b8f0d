"""Users' own kernels: how they are built, kept, opened and launched."""
