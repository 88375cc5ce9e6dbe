"""Tables of events, and streams of them."""
