"""Series that are worked out from others by a formula."""
