"""Settings and lists in a package's XML.

The 2008 format holds settings in <Property> children, and later ones in attributes; later ones also wrap lists, as in
<Variables>. These functions read both.
"""

import re
from xml.etree.ElementTree import Element


def setting(element: Element, name: str) -> str:
    holders = (*element.findall("Property"), *element.findall("Properties/Property"))
    return element.get(name) or next((holder.text or "" for holder in holders if holder.get("Name") == name), "")


def children(element: Element, tag: str) -> list[Element]:
    return [*element.findall(tag), *element.findall(f"{tag}s/{tag}")]


def property_expressions(element: Element) -> dict[str, str]:
    """Expressions that override properties, by names such as `[Source].[SqlCommand]`."""
    return {found.get("Name", ""): found.text or "" for found in children(element, "PropertyExpression")}


def is_true(text: str | None) -> bool:
    return (text or "").strip().lower() in ("true", "1", "-1")


def whole_number(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,12}", text) else 0


def in_words(class_name: str) -> str:
    """`Microsoft.ScriptTask` and its longer and older spellings as `script task`; empty for a GUID."""
    parts = [part for part in re.split(r"[.:]", class_name.partition(",")[0]) if part.isalpha()]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", parts[-1]).lower() if parts else ""
