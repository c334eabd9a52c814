"""MUSHRA (ITU-R BS.1534): rate several versions of a reference from 0 to 100."""
