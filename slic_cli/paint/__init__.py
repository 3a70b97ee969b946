"""`slic paint`: from a table with a value for each superpixel to a map."""
