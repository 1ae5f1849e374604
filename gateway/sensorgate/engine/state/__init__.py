"""What the stages of one stream share: the window, the series, and what is known of them."""
