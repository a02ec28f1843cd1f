"""Techniques that the timed shapes of several problems reward. Lesson 5 teaches each."""

NARROW_WIDTH = 256
SEVERAL_ROWS = (
    "This shape rewards several rows in each block: one row this narrow is too little work for a "
    "program, or for a turn of its loop."
)


def alignment(*widths: int) -> str | None:
    for width in widths:
        if width % 16:
            return (
                f"This shape rewards aligned loads: {width:,} is no multiple of 16, so Triton "
                "loads one element at a time unless it is shown more."
            )
    return None
