"""The lookups of today's optical-flow and stereo networks."""
