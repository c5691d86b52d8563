"""Questions for Salt's Jinja filters: a name, the value, the other arguments and the keywords."""

import builtins
import itertools
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

MODULES = "data dateutils dictupdate files hashutils jinja network path stringutils user yamlencoding"
for name in MODULES.split():
    import_module(f"salt.utils.{name}")
registry = import_module("salt.utils.decorators.jinja")

Question = tuple[str, object, list[object], dict[str, object]]

ANY: list[object] = [None, True, 0, -1, 2, 1.5, "", "Yes", "1", [], [0], {}, {"a": 1}]
TEXTS: list[object] = ["", "a b", "it's", 'x"\\', "é😀\xa0", "a\n\nb\n", "\t\0\x1b\x7f", "a-b_c.d/e~#&"]
NUMBERS: list[object] = ["12", " -3 ", "1_0", "1__0", "1.50", "1e3", "0x1F", "_f", "abc", 2.7, True, None]
SIZES: list[object] = ["1", 5, "2K", "1.5 GiB", "3mb", "1bb", "1.2.3k", "k", "7 x", ""]
ADDRESSES: list[object] = [
    *[
        "10.1.2.3",
        "8.8.8.8",
        "127.0.0.1/8",
        "192.168.0.5/30",
        "192.168.0.5/31",
        "10.0.0.1/255.255.255.252",
        "10.0.0.1/0.0.0.3",
    ],
    *["1.2.3.4/33", "01.2.3.4", "1.2.3", "2001:DB8:0::1", "2001:db8::/126", "::1/127", "fe80::1%eth0", "web1"],
    ["::1", "x", "10.0.0.0/30"],
    [],
    None,
    5,
]
KINDS = ["private", "public", "ll", "lo", "multicast", "reserved", "sl", "unspecified", "private, lo"]
SPECIAL = "0.0.0.0 8.8.8.8 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 224.0.0.1 240.0.0.1 :: ::1 2a00::1 fec0::1 fe80::1"
TREE = {"a": {"b": [1, {"c": None}], 2: "two"}, "l": [1], "s": "x", "n": None}
PAIRS: list[tuple[object, object]] = [([1, 2, 2, 3], [3, 4, 1.0]), ([{"a": 1}, [1]], [{"a": True}]), ([], ["a"])]
DATES: list[object] = [
    *[
        "2002/12/25",
        "12/25/2002",
        "20021225",
        "2002-12-25",
        "2020-01-02T03:04:05Z",
        "2020-01-02T03:04:05+02:00",
        "@1040814000",
    ],
    *["2002-12-25 18:30", "25 Dec 2002", "December 25, 2002", "2002/12/25 01:02:03", "", []],
]

FLEET = {
    "hosts": [
        {"id": "web1", "cpus": 4, "tags": ["a", "b"], "net": {"ip": "10.0.0.1"}, "up": True},
        {"id": "db1", "cpus": 0, "tags": [["c"]], "load": 1.5},
        {"id": "web2", "cpus": 4, "tags": []},
    ],
    "by id": {"x": {"n": [1, 2]}, "y": {"n": [3]}},
    "n": [0, 1, 2, 3, 4],
}
QUERIES = r"""
hosts[0].id ; hosts[-1].tags ; hosts[9] ; n.a ; hosts[*].net.ip ; hosts[].tags[] ; hosts[].tags[][] ; hosts[*].tags[0]
hosts[*].id | [0] ; "by id".*.n ; "by id".*.n[0] ; "by id".*.n[] ; *.x ; "by id".*.n.a ; *[0] ; hosts[*].tags[*] ; [*]
n[1:3] ; n[::-2] ; n[-2:] ; n[3:0:-1] ; n[:-9:-1] ; n[9::-1] ; n[::0] ; n[3:1] ; hosts[:2].id ; n[-9::-1] ; n[ * ]
hosts[?cpus > `1`].id ; hosts[?id == 'db1'] | [0].load ; hosts[?cpus].id ; hosts[?!tags].id ; hosts[?up == `1`]
hosts[?cpus == `4` && (up || id != 'x')].id ; hosts[?load <= `1.5`].id ; hosts[?id < 'e'].id ; n[?@ >= 'a']
hosts[?contains(tags, 'a')].[id, cpus] ; hosts[].{name: id, "the ip": net.ip} ; no.[a] ; [n[0], `{"a": 1}`, 'it\'s']
no || n[0] ; no && n ; !n[0] ; `word` ; hosts[?tags[?@ == 'b']].id ; hosts[?up][0] ; @.n[1] ; hosts[0].*
length(n) ; keys(@) ; values("by id") ; sum(n) ; avg(n) ; max(n) ; min(hosts[].id) ; sort(hosts[].id) ; reverse('ab')
sort_by(hosts, &cpus)[].id ; max_by(hosts, &cpus).id ; min_by(hosts, &id).id ; map(&load, hosts) ; sort_by(hosts, &up)
join(', ', hosts[].id) ; join('', n) ; merge("by id", {x: `1`}) ; not_null(no, n[0]) ; hosts[0].*.type(@) ; max(`[]`)
to_string("by id") ; to_number('1.5') ; to_number('x') ; to_array(n[0]) ; abs(`-1`) ; ceil(`1.2`) ; floor(`-1.2`)
hosts[?starts_with(id, 'w')] | length(@) ; ends_with('ab', 'b') ; sum(`[1, 0.5]`) ; length(`1`) ; nothing(n)
hosts[ ; hosts. ; n[a] ; {a} ; a b ; 'open ; a.1 ; a = b ; n[1:2:3:4] ; hosts[*]id
"""
DOCUMENTS: list[object] = [
    {"a": {"id": 1, "b": ["x<y", "zz"], "c": [{"k": '"&'}, {"d": {}}], "e": {"on": True}}},
    {"a": "text"},
    {"a": ""},
    {"a": None},
    {"a b": 1},
    "a",
]


def cases() -> Iterator[tuple[Any, ...]]:
    """A filter's name, its value and its arguments; a last argument such as `("levels", 1)` is a keyword."""
    groups: list[tuple[str, Sequence[object]]] = [
        ("is_iter to_bool yaml_encode to_entries", ANY),
        ("quote regex_escape yaml_dquote yaml_squote yaml_encode contains_whitespace base64_encode", TEXTS),
        ("md5 sha1 sha256 sha512 uuid to_bytes quote yaml_dquote", ["é", 5, None]),
        ("yaml_encode", [1e20, float("inf"), 1e-7]),
        ("to_num is_hex avg", NUMBERS[:8]),
        ("str_to_num is_hex", NUMBERS[8:]),
        ("human_to_bytes", SIZES),
        ("to_snake_case to_camelcase", ["camelCaseHTTPServer", "snake_case__wORD", "A"]),
        ("base64_decode", ["YQ==", "YQ", "Y Q=\n=", "/w==", "YR==", "YQ==YQ==", "=YWI=", "Y", ""]),
        ("is_ip is_ipv6 ipaddr ipv4 ip_host network_size", ADDRESSES),
        ("network_hosts", ADDRESSES[3:]),
        ("ipwrap", ["::1", "10.0.0.1", "web1", 5.5, ["FE80::0001", "a"]]),
        ("mac_str_to_bytes", ["00:11:22:aa:BB:cc", "001122aabbcc", "00:11", "zz1122aabbcc"]),
        ("unique avg exactly_one_true flatten", [[], [1, True, 1.0, 2], [0, 3], [[1], [1], {"a": 1}]]),
        ("sorted_ignorecase", [["b", "A", "a", "C"], [1], {"b": 1, "A": 2}]),
        ("json_encode_dict", [TREE, []]),
        ("json_decode_list", [["a", 1, ["b"]]]),
        ("from_entries", [[{"Key": "a", "Value": 1}, {"name": "b"}, {"key": 0, "value": 2}]]),
        ("is_empty is_text_file is_bin_file get_uid which", ["/no/such/file"]),
        ("is_bin_file is_text_file is_empty", ["/bin/sh", "/etc/passwd", "/"]),
        ("strftime", DATES),
        ("xml", DOCUMENTS),
    ]
    for names, values in groups:
        yield from ((name, value) for name in names.split() for value in values)
    for name in ["union", "intersect", "difference", "symmetric_difference", "compare_lists"]:
        yield from ((name, *pair) for pair in PAIRS)
    for line in QUERIES.strip().splitlines():
        yield from (("json_query", FLEET, query) for query in line.split(" ; "))
    for kind in KINDS:
        yield "ipaddr", SPECIAL.split(), kind
    for verb in ["set", "update", "append", "extend"]:
        for path in ["a", "l", "s:x", "n", "x:y"]:
            yield from ((f"{verb}_dict_key_value", TREE, path, value) for value in [{"k": 1}, 7])
    for regex in [r"(\w)(\d)?", "b.", "^C", "(?P<n>x)|a", "$"]:
        for name in ["regex_search", "regex_match", "is match"]:
            yield name, "ab1\nc\n", regex
        yield "regex_search", "ab1\nc\n", regex, True, True
        for replacement in ["-", r"<\1\g<0>>", r"\g<n>\n\\\.", r"\0\101", r"\q", "\\", r"\3"]:
            yield "regex_replace", "ab1\nc\n", regex, replacement
    yield from (
        ("regex_replace", "abxdé\n", regex, "-", ("multiline", True)) for regex in ["x*", "", "^", "$", r"\s*$"]
    )
    for size, length in [(0, 0), (3, 10), (3, 22), (6, 85), (6, 86), (22, 90), (3, 2)]:
        yield "random_sample", "".join(chr(35 + at) for at in range(length)), size, "seed"
    paths: list[list[object]] = [["/a/", "/b", "../c"], ["a", "..", ".."], ["", "x"], ["//a"], ["/", "a"], ["/..", ""]]
    for parts in [*paths, ["a", 1]]:
        yield "path_join", *parts
    for white, black in [(None, None), ("w*", None), (["d.*"], []), (None, r"web\d"), ("*", ["x", "web1"]), ("(", "")]:
        yield "check_whitelist_blacklist", "web1", white, black
    yield from [
        ("random_shuffle", [1, 2, 3, 4, 5, 6, 7], ("seed", "é")),
        ("flatten", [1, [None, [2, "null", [3]]]], 1),
        ("flatten", [1, [None, [2, "null"]]], ("preserve_nulls", True)),
        ("flatten", [], ("nothing", 1)),
        ("union", []),
        ("zip", [1, 2, 3], "ab"),
        ("zip_longest", [1, 2, 3], "ab", [], ("fillvalue", 0)),
        ("compress", "abc", [1, 0]),
        ("product", [1, 2], "ab"),
        ("product", [1, 2], ("repeat", 2)),
        ("product", [1, 2], []),
        ("permutations", "abc"),
        *((name, "abc", r) for name in ["permutations", "combinations"] for r in [0, 2, 4]),
        ("combinations_with_replacement", "abc", 2),
        ("exactly_n_true", [1, 0, "a"], 2),
        ("substring_in_list", "bc", ["x", "abcd"]),
        ("substring_in_list", "bc", []),
        ("compare_dicts", {"a": 1, "b": 2}, {"a": 1.0, "b": 3}),
        ("compare_dicts", {"a": 1}, {}),
        ("compare_dicts", {}, {"a": 1}),
        ("mysql_to_dict", ["+--+", "| Id | User |", "+--+", "| 7 | root |", ""], "User"),
        ("to_camelcase", "aB_c", True),
        ("human_to_bytes", "2", "MB", True),
        ("hmac_compute", "text", "secret"),
        ("hmac", "get salted", "shared secret", "eBWf9bstXg+NiP5AOwppB5HMvZiYMPzEM9W5YMm/AmQ="),
        ("hmac", "get salted", "other", "eBWf9bstXg+NiP5AOwppB5HMvZiYMPzEM9W5YMm/AmQ="),
        ("ip_host", ["::1", "10.0.0.1"], ("version", 6)),
        ("filter_by_networks", {"eth0": ["10.0.0.1", "::1"]}, ["10.0.0.0/8"]),
        ("filter_by_networks", ["10.0.0.1"], ["10.0.0.1/8"]),
        ("filter_by_networks", ["10.0.0.1"], None),
        ("get_uid", "root"),
        ("file_hashsum", "/dev/null", "md5"),
        ("date_format", "2002-03-05 16:07:08", "%a %A %b %B %c|%x|%X|%d %e %-d %f %H %I %j %m %M %p %S %U %w %W %y"),
        ("date_format", "2002-03-05 16:07:08", "%%f %z%Z %F %T %D %R %r %G %V %u %C %k %l %h %n%t"),
    ]


def questions() -> Iterator[Question]:
    for name, value, *rest in cases():
        keywords: dict[str, object] = dict(each for each in rest if isinstance(each, tuple))
        yield name, value, [each for each in rest if not isinstance(each, tuple)], keywords


def ask(name: str, value: object, arguments: list[object], keywords: dict[str, object]) -> object:
    if name == "zip" or hasattr(itertools, name):
        rows = getattr(builtins if name == "zip" else itertools, name)(value, *arguments, **keywords)
        return [list(row) if isinstance(row, tuple) else row for row in rows]
    if name == "xml":
        return str(import_module("salt.utils.jinja").SerializerExtension.format_xml(None, value))
    is_test = name.startswith("is ")
    known = registry.JinjaTest.salt_jinja_tests if is_test else registry.JinjaFilter.salt_jinja_filters
    answer = known[name.removeprefix("is ")](value, *arguments, **keywords)
    return list(answer) if isinstance(answer, tuple) else answer
