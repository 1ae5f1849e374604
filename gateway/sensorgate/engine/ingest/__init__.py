"""The way into a stream: decoding, timestamps, open slots and rejections."""
