"""From files and frames to typed columns, and from those to one matrix of numbers."""
