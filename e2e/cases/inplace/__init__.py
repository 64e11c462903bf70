"""In-place writes: through which view, with which operator, to whose memory."""
