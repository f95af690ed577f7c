"""Quantities as a report spells them."""


def spell_duration(seconds: float) -> str:
    """Spell a duration to the precision at which one would say it.

    Examples
    --------
    >>> [spell_duration(seconds) for seconds in (20, 300, 5000, 330_000)]
    ['20 s', '5 min', '1 h 23 min', '3 d 19 h']
    """
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes:02d} min" if hours else f"{minutes} min"
