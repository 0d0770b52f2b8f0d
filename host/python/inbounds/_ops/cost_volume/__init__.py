"""The correlation layer of optical-flow and stereo networks."""
