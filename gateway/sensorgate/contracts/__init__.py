"""What the parts agree on: messages, reports, captures, times, sizes and topics. No numpy."""
