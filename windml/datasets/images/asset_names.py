"""The turbine and the blade that a photo's name and folders state."""

import re
from pathlib import Path
from typing import TypedDict

from windml.datasets.images.copies import original_name

TURBINE = re.compile(r"(?i)(?<![a-z\d])(?:wtg|wea|wec|wt|t|turbine)[-_ ]?\d{1,4}(?![a-z\d])")
CHINESE_TURBINE = re.compile(r"(?i)(?<![a-z\d])[a-z]{0,3}\d{1,4}(?=\s*[#＃号]\s*(?:风机|机组|机))")  # noqa: RUF001
BLADE = re.compile(
    r"(?i)(?:blade|(?:rotor)?blatt|叶片)[-_ ]?(?:([a-c])(?![a-z])|0?([1-3])(?![a-z\d]))"
)
CHINESE_BLADE = re.compile(r"(?i)(?<![a-z\d])([a-c1-3])[#号]?(?:叶片|桨叶)")
# Any code with a number is a turbine if the blade follows at once, as in ASP19BladeB.
CODE = re.compile(r"(?i)(?<![a-z\d])(?:[a-z]{1,8}-?)?\d{1,4}[a-z]?$")
SPACED_CODE = re.compile(r"(?i)(?<![a-z\d])(?!img|dsc|dji)[a-z]{1,8}-?\d{1,4}[a-z]?(?=[-_ ]$)")


class Asset(TypedDict):
    """What a photo shows, as far as that is known."""

    turbine: str | None
    blade: str | None


def asset_named(path: Path) -> Asset:
    """Read names such as ``WTG07/Blade A/1.jpg``, ``ASP19BladeB17.jpg`` or ``9#风机B叶片.jpg``."""
    names = [original_name(path), *reversed(path.resolve().parent.parts)][:5]
    turbine = next(filter(None, map(_turbine_in, names)), None)
    for depth, name in enumerate(names):
        match = CHINESE_BLADE.search(name) or BLADE.search(name)
        if match := match or re.fullmatch("([A-C])", name if depth else ""):
            above = names[depth + 1] if 0 < depth < len(names) - 1 else None
            blade = next(filter(None, match.groups())).upper()
            return {"turbine": turbine or above, "blade": blade}
    return {"turbine": turbine, "blade": None}


def _turbine_in(name: str) -> str | None:
    before = name[: blade.start()] if (blade := BLADE.search(name)) else ""
    match = (
        TURBINE.search(name)
        or CHINESE_TURBINE.search(name)
        or CODE.search(before)
        or SPACED_CODE.search(before)
    )
    return match[0] if match else None
