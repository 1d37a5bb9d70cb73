"""Parses the output of `import`, and digests the tables that it writes."""

import re

RECORD_TABLES = ("fight_starts", "merge_keys", "fights", "fighters", "builds", "worlds")


def parse_import_counts(result):
    """Returns the summary's non-zero counts: {"recorded": 2, "rejected": 1}."""
    summary = result.stdout.split("\n")[0]
    matches = re.findall(r"(\d+) (recorded|merged|duplicate|rejected)", summary)
    return {status: int(count) for count, status in matches if int(count)}


def parse_rejections(result):
    """Returns the error of each rejected packet, by line number."""
    matches = re.findall(r"^[^:\n]+:(\d+): (.*)$", result.stderr, re.MULTILINE)
    return {int(line): error for line, error in matches}


def get_table_digests(archive, tables=RECORD_TABLES):
    return {table: archive.value(f"SELECT md5(string_agg(t::text, '' ORDER BY t::text)) "
                                 f"FROM {table} t") for table in tables}
