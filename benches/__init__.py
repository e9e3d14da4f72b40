"""Times the library beside its peers, in one process, and checks the answers. Run it with `make bench`."""
