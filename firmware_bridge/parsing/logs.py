"""What serial monitors and logging libraries put around a board's readings."""

import re
from time import gmtime, strftime

COLOUR = re.compile(r"\x1b\[[\d;]*m")
DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]|(?:[A-Z][a-z]{2} +){1,2}\d\d? "
TIME = rf"(?:{DATE})?\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?:Z|[-+]\d\d:?\d\d| [AP]M)?"
UNIX_TIME = r"[12]\d{9}(?:\.\d+|\d{3})?"
AFTER_BARE_STAMP = r"- |[^\W\d][\w ]*[:=]|{|[-+\d.]+(?:[,;] ?[-+\d.]+)+$"  # or else it is a column
# A time column whose cell goes on after a space, with the year or the zone.
COLUMN = rf"[A-Z][a-z]{{2}} {TIME} 20\d\d|{TIME} (?:\+\d{{4}}|-0\d{{3}})[,;]"
STAMP = re.compile(
    rf"\[({TIME})(?:,\d{{3}})?\] *(?:<\w+> )?"  # with Zephyr's microseconds and level
    rf"|({TIME}) *-?>(?: |$)"
    rf"|({TIME}) \S+ [\w./-]+\[\d+\]: "  # syslog and journalctl
    rf"|([A-Z][a-z]{{2}} {TIME}) 20\d\d:? (?={AFTER_BARE_STAMP})"  # C's ctime()
    rf"|({UNIX_TIME}):? (?={AFTER_BARE_STAMP})"
    rf"|(?!{COLUMN})({TIME}):? (?={AFTER_BARE_STAMP})"
)
ESP_IDF = re.compile(r"[EWIDV] \((\d{1,10})\) (?=[^:]{1,32}: )")  # milliseconds since boot

INFLUX_NAME = r"(?:[^\\\s,=]|\\.)++"
INFLUX_TAG = re.compile(rf",({INFLUX_NAME})=({INFLUX_NAME})")
INFLUX_FIELD = re.compile(rf'({INFLUX_NAME})=(?:([-+\d.eE]++)[iu]?|("[^"]*"|[A-Za-z]++))')
INFLUX = re.compile(
    rf"(?P<measurement>[A-Za-z][\w./-]*+)(?P<tags>(?:{INFLUX_TAG.pattern})*+) "
    rf"(?P<fields>{INFLUX_FIELD.pattern}(?:,{INFLUX_FIELD.pattern})*+)(?: (?P<time>\d{{10,19}}))?"
)


def without_stamp(text: str) -> tuple[str, str]:
    """The rest of a line, and the time that it began with, if any."""
    text = (COLOUR.sub("", text) if "\x1b" in text else text).strip(" \r\n")
    stamp = ""
    if ":" not in text and " " not in text:  # every stamp has one or the other
        return text, stamp
    if found := STAMP.match(text):
        text, stamp = text[found.end() :], found[found.lastindex or 0]
    if found := ESP_IDF.match(text):
        seconds, millis = divmod(int(found[1]), 1000)
        text = text[found.end() :]
        stamp = stamp or f"{strftime('%H:%M:%S', gmtime(seconds))}.{millis:03}"
    return text, stamp


def influx_point(text: str) -> tuple[str, dict[str, str]] | None:
    """The series and the fields of a line of InfluxDB's protocol: `nose,room=2 mq2=310i 17...`.

    None if it could be ordinary pairs after a tag, as `DATA,MQ2=310 MQ3=455` is.
    """
    if not (found := INFLUX.fullmatch(text)):
        return None
    has_tags = found["tags"] and ("," in found["fields"] or re.search("=[A-Za-z]", found["tags"]))
    if not (has_tags or found["time"] or re.search(r"\d[iu](?:,|$)", text)):
        return None
    fields = {"time": found["time"]} if found["time"] else {}
    for name, value, word in INFLUX_FIELD.findall(found["fields"]):
        fields.setdefault(name.replace("\\", ""), value or word.strip('"'))
    tags = (value.replace("\\", "") for _, value in INFLUX_TAG.findall(found["tags"]))
    return " ".join((found["measurement"], *tags)), fields
