"""Text to terms: strip markup, split, normalise, flag stop words, stem."""
