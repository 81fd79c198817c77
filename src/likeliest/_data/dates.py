"""Dates written as text in the form of ISO 8601, which can be read in only one way."""

import polars as pl

ISO_DATE = (
    r"^\s*\d{4}-\d\d-\d\d([ T]\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?(Z|UTC|GMT))? ?([-+]\d\d(:?\d\d)?)?)?"
    r"\s*$"
)
_PARTS = (
    r"^\s*(?<day>\d{4}-\d\d-\d\d)(?:[ T](?<minute>\d\d?:\d\d)(?<second>:[\d.,]+)?"
    r"[ A-Z]*(?<offset>[-+][\d:]+)?)?"
)


def iso_moments(text: pl.Series) -> pl.Series:
    """Each cell as a time with no zone, or null if it is not one. Offsets are turned into UTC.

    >>> iso_moments(pl.Series(["2024-03-25", "2024-03-25T09:30+02:00", "x"])).dt.hour().to_list()
    [0, 7, None]
    """
    if (text.str.len_bytes() == 10).all():
        days = text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
        return days.set(~text.str.contains(ISO_DATE).fill_null(False), None)
    parts = text.set(~text.str.contains(ISO_DATE).fill_null(False), None).str.extract_groups(_PARTS)
    full = pl.concat_str(
        pl.col("day") + " ",
        pl.col("minute").fill_null("00:00"),
        pl.col("second").str.replace(",", ".").fill_null(":00"),
        pl.col("offset").fill_null("+00"),
    )
    moments = full.str.to_datetime("%Y-%m-%d %H:%M:%S%.f%#z", time_unit="us", strict=False)
    return parts.struct.unnest().select(moments.dt.replace_time_zone(None).alias(text.name))[:, 0]
