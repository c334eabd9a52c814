"""ITU-R BS.1116: find the hidden reference, and grade how the other sound is impaired."""
