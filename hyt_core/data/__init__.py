"""Turn records into a tokenised corpus: sources, columns and tokenizers."""
