"""`atlas robot init`: a first robot file from a model alone."""
