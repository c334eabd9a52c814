"""Times and errors as the console writes them."""

from datetime import timedelta


def duration(span: timedelta) -> str:
    minutes, seconds = divmod(max(round(span.total_seconds()), 0), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def sentence(message: str) -> str:
    """An error's message, which is written to follow a colon, as it should stand alone."""
    first, _, _ = message.partition(" ")
    opening = message[:1].upper() if first.isalpha() else message[:1]
    return opening + message[1:] + ("" if message.endswith((".", "?")) else ".")
