import json
import random
import string

import pytest

from memkit.projections.secrets import find_secrets, mask
from memkit.projections.secrets.refusal import is_refused, pointer
from support import made_up_secrets as made_up
from support.made_up_secrets import ALNUM, BASE64, BEGIN, END, HEX, draw, filled

KEYS = made_up.keys(random.Random(0))
VALUE = draw(random.Random(0), 32)


def found(text):
    return [text[start:end] for start, end, _ in find_secrets(text)]


def escapings(text):
    return text, json.dumps(text, ensure_ascii=False), json.dumps(json.dumps(text))


def escaped_like(text):
    return text, json.dumps(text, ensure_ascii=False)[1:-1], json.dumps(json.dumps(text)[1:-1])[1:-1]


@pytest.mark.parametrize(("kind", "key"), KEYS, ids=[kind for kind, _ in KEYS])
def test_a_known_shape_is_masked_whole_whatever_surrounds_it(kind, key):
    for form in (
        "first\n§\nlast",
        "Use §.",
        "(§)",
        "**§**",
        "_§_",
        "-§",
        "\x1b[32m§\x1b[0m",
        "a%20§",
        "键§键",
    ):
        for text, masked in zip(
            escapings(filled(form, key)), escapings(filled(form, f"[secret:{kind}]")), strict=True
        ):
            assert mask(text) == masked
    assert mask(key.replace("_", "\\_").replace("/", "\\/")) == f"[secret:{kind}]"
    assert is_refused(key)


@pytest.mark.parametrize("form", made_up.KEY_FORMS + made_up.PASSWORD_FORMS)
def test_only_the_value_is_masked_where_its_name_or_place_gives_it_away(form):
    values = [VALUE, draw(random.Random(1), 32, HEX)]
    for value in values + (made_up.CHOSEN_PASSWORDS if form in made_up.PASSWORD_FORMS else []):
        for text in escapings(filled(form, value)):
            assert found(text) == [value]
            assert mask(mask(text)) == mask(text)
            assert is_refused(text)


@pytest.mark.parametrize("form", ["password: §", "DB_PASSWORD=§", "**Password:** § ok", "curl -u me:§ host"])
def test_any_punctuation_is_part_of_a_value(form):
    for mark in string.punctuation:
        for value in (f"k9{mark}{VALUE}", f"{VALUE}{mark}Xr2", f"{VALUE}{mark}n7Q"):
            assert found(filled(form, value)) == [value]


def test_any_punctuation_may_start_or_end_a_quoted_value():
    for mark in string.punctuation:
        for value in (mark + VALUE, VALUE + mark):
            assert found(json.dumps({"client_secret": value})) == [json.dumps(value)[1:-1]]


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("DB_PASS=§", "ab(c;d,e&f"),
        ("DB_PASSWORD=§", "correcthorse"),
        ("POSTGRES_PASSWORD: §", "postgres"),
        ("passphrase: §", "correct horse battery staple"),
        ("password: §", "Xk9 mP2x qR7w"),
        ("Password: §", "CorrectHorseBatteryStaple"),
        ('{"password": "§"}', "correct horse battery"),
        ('The password is "§"', "purple monkey dishwasher"),
        ("amqp://app:§@queue", "supersecret"),
        ("postgres://app:§@db/shop?by=a@b", "s3/cr@t#"),
        ("password: '§'", "it''s-Xk9mP2"),
        ("secret: |\n  §\nnext: 1", f"{VALUE * 2}\n  {VALUE * 2}\n  Zq8v=="),
        ("PIN: §", "4829"),
    ],
)
def test_a_password_that_a_person_chose_is_masked_whole(form, value):
    assert found(filled(form, value)) == [value]


@pytest.mark.parametrize(
    "form", ['tokens: ["§", "Q§"]', "tokens:\n  - §\n  - Q§", 'api_keys = {"a": "§", "b": "Q§"}']
)
def test_each_member_of_a_list_is_masked(form):
    assert found(filled(form, VALUE)) == [VALUE, f"Q{VALUE}"]


@pytest.mark.parametrize("unseen", made_up.UNSEEN, ids=ascii)
def test_what_is_not_seen_hides_no_secret(unseen):
    for form, value in (("x § y", "gh" + f"p_{VALUE}"), (f"pass{unseen}word:{unseen} § y", VALUE)):
        for at in (1, 3, 20, len(value) - 1):
            spelled = value[:at] + unseen + value[at:]
            for text, wanted in zip(escapings(filled(form, spelled)), escaped_like(spelled), strict=True):
                assert found(text) == [wanted]


@pytest.mark.parametrize(
    "form",
    [
        "\x1b]8;;https://example.org/?token=§\x07link",
        "\x1b]0;API_KEY=§\x1b\\",
        "see\x1b[1Chf_§",
        "a\u200bhf_§",
    ],
)
def test_a_secret_inside_a_code_or_set_apart_only_by_one_is_masked(form):
    assert VALUE not in mask(filled(form, VALUE))


@pytest.mark.parametrize("form", ["API_KEY=§", '"token": "§"', "secret: §", "Bearer §", "sk" + "-§"])
@pytest.mark.parametrize("alphabet", [HEX, ALNUM + "_-"])
def test_random_values_are_nearly_all_found(form, alphabet):
    chance = random.Random(0)
    values = [draw(chance, 32, alphabet) for _ in range(300)]
    assert sum(value in mask(filled(form, value)) for value in values) <= 1


@pytest.mark.parametrize("text", [*made_up.ORDINARY, f'if line.startswith("{BEGIN}") or line == "{END}":'])
def test_prose_code_and_placeholders_are_neither_masked_nor_refused(text):
    assert not any(map(find_secrets, escapings(text)))
    assert is_refused(text) == (BEGIN in text)


def test_a_key_with_numbered_lines_and_no_end_is_masked():
    lines = [BEGIN, *(draw(random.Random(n), 64, BASE64) for n in range(4))]
    numbered = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines))
    assert mask(numbered + "\n(cut short)") == "     0\t[secret:private-key]\n(cut short)"


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("-----begin §", "any private key"),
        ("SK-§", "ABCDEFGHIJKLMNOP"),
        ("sk-§", "this-is-a-secret-key-123456"),
        ("bearer\n§", "x" * 16),
        ("my_token = '§'", "get_the_next_one"),
        ('"api-key": "§"', "some-plain-words"),
        ("token=§", "super-secret-value"),
        ("password = '§'", "example-password"),
    ],
)
def test_sharing_refuses_more_than_is_masked(form, value):
    assert not find_secrets(filled(form, value))
    assert value not in pointer(filled(form, value))


def test_a_refusal_points_at_the_words_before_a_secret_and_prints_nothing_that_may_be_one():
    text = filled(f"First line\nthen {VALUE[::-1]} and export API_KEY=§ or TOKEN=§", VALUE)
    assert (
        pointer(text)
        == "line 2, column 58: “then … and export API_KEY=[secret:credential]”, and 1 more after it"
    )


@pytest.mark.parametrize("unit", made_up.NEAR_MISSES, ids=ascii)
def test_a_long_run_of_near_misses_does_not_stall(unit):
    # Quadratic work on this input would take far longer than the rest of the tests.
    text = "password=x@ " + unit * (60_000 // len(unit))
    assert all(start < end for start, end, _ in find_secrets(text))


def test_offsets_are_ordered_and_inside_the_text_whatever_it_holds():
    chance = random.Random(0)
    pieces = [
        *made_up.NEAR_MISSES,
        *made_up.UNSEEN,
        *string.punctuation,
        VALUE,
        " ",
        "\n",
        "\\n",
        "\ud800",
        "İ",
    ]
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randrange(12)))
        edges = [edge for secret in find_secrets(text) for edge in secret[:2]]
        assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)
        assert is_refused(text) or not edges
