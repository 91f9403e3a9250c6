"""Present results as figures, tables and HTML."""
