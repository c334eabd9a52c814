"""Category rating: mean opinion scores (ITU-T P.800) and Likert scales."""
