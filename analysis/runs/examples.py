"""The features of cases that come from a library's examples, and the words for them."""

# What has been done to the example's input, and which of a callable's examples it is.
INPUT, EXAMPLE = "input", "example"
# As in `arrays/words.py`.
COUNTS = {
    "columns": ("column", ""),
    "nodes": ("node", ""),
    "items": ("item", ""),
    "characters": ("character", ""),
    "variables": ("variable", ""),
}
LISTINGS = {INPUT: ("{}", "not {}", 3), EXAMPLE: ("example {}", "not example {}", 2)}
