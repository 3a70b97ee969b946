"""Writers of files. The same values always give the same bytes: no file holds a date or a random id."""
