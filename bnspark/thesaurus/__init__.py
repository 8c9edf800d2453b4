"""The Thesaurus value, its readers and its checks."""
