"""Building the panel that is most sensitive for one model."""
