"""What documentation comments say of a parameter: Doxygen's `\\param[out] name`, or `///< [out]` behind it."""

import re
from typing import NamedTuple

from pydxml.bindgen._libclang import Cursor, source

_WAY = r"\[\s*(in\s*[,/]?\s*out|out\s*,\s*in|in|out)\s*\]"
# Up to the next command. AMD writes @paramrow{1.,[out],name.
_COMMAND = re.compile(
    rf"[\\@]param\w*[^\[\n]{{0,12}}{_WAY}[\s,*&]*(\w+)(.*?)(?=[\\@](?:param|ret)|\n\W*?\n|\Z)", re.I | re.S
)
_BEHIND = re.compile(rb"[ \t,);]*(?://[/!]<|/\*[*!]<)[ \t]*(\[[^\n]*)")
_SEVERAL = re.compile(r"\b(arrays?|lists?\s+of|buffers?|vectors?|elements|entries)\b|\[\]", re.I)


class Remark(NamedTuple):
    way: str  # "in", "out" or "inout"
    speaks_of_several: bool
    optional: bool = False
    length: str = ""
    released: bool = False


def before(function: Cursor) -> dict[str, Remark]:
    try:
        comment = function.raw_comment or ""
    except UnicodeDecodeError as error:  # libclang's binding takes every file for UTF-8
        comment = error.object.decode("latin-1")
    return {name: Remark(_way(way), bool(_SEVERAL.search(text))) for way, name, text in _COMMAND.findall(comment)}


def after(member: Cursor) -> Remark | None:
    """Level Zero's form has more: `[in,out][optional][range(0, *pCount)]`."""
    end = member.extent.end
    if not (end.file and (found := _BEHIND.match(source(end.file.name), end.offset))):
        return None
    text = found[1].decode("latin-1")
    if not (ways := re.findall(_WAY, text, re.I)):
        return None
    length = re.search(r"\[range\(0,\s*(\*?\w+)\)\]", text)
    several = bool(_SEVERAL.search(text)) or "[range" in text
    return Remark(_way("".join(ways)), several, "[optional]" in text, length[1] if length else "", "[release]" in text)


def _way(text: str) -> str:
    return "in" * ("in" in text.lower()) + "out" * ("out" in text.lower())
