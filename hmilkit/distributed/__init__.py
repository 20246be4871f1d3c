"""Spreads work over local processes or a Ray cluster. Ray is imported only when it is asked for."""
