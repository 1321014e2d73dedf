"""Comparison of names regardless of letter case and whitespace."""

import unicodedata


def normalize_name(text: str) -> str:
    """Case-fold `text`, compose its accents and collapse its whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())
