"""One reader for each format of a file, and for the objects of Python. `certify.formats.catalog` lists the first."""
