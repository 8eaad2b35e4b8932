"""From files as people have them to one typed table."""
