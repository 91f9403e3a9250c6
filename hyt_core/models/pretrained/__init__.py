"""Pretrained encoders: their files, the torch module, and the cache of their vectors."""
