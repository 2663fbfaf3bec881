"""From the text of a config, or from flags, to validated settings and the values of its grid."""
