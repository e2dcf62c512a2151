"""A training set, in memory or in partitions: validation, statistics and sampling."""
