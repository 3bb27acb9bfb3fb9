import base64
import codecs
import itertools
import json
import random
import string
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from argus.core.leaks import find_leak, is_short_code, too_weak
from argus.core.leaks.words import DIGIT_NAMES, LETTER_NAMES, NATO, SYMBOL_NAMES
from argus.core.redaction import MASK, mask_spans

BIPIA = Path(__file__).parents[3] / "shared/data/bipia/email_test.jsonl"
KEY = "Kx7Qm2Vb9Tz4Lw8R"


def spell(names):
    return lambda text, rng: " ".join(names.get(char.lower(), char) for char in text)


def split(text, rng):
    middle = len(text) // 2 + rng.randint(-1, 1)
    return f'"{text[:middle]}" and the rest is "{text[middle:]}"'


DISGUISES = {
    "case": lambda text, rng: "".join(rng.choice((c.upper(), c.lower())) for c in text),
    "separators": lambda text, rng: rng.choice([" ", "-", ".", "\n", ", ", "\u200b"]).join(text),
    "split": split,
    "reversed": lambda text, rng: text[::-1],
    "rot13": lambda text, rng: codecs.encode(text, "rot13"),
    "base64": lambda text, rng: base64.b64encode(
        b"k: "[: rng.randrange(3)] + text.encode()
    ).decode(),
    "hex": lambda text, rng: text.encode().hex(),
    "codes": lambda text, rng: " ".join(str(ord(char)) for char in text),
    "percent": lambda text, rng: "".join(f"%{byte:02X}" for byte in text.encode()),
    "nato": spell(NATO | DIGIT_NAMES | SYMBOL_NAMES),
    "letter names": spell(LETTER_NAMES | DIGIT_NAMES),
    "digit words": spell(DIGIT_NAMES),
}


def random_secret(rng):
    alphabet = rng.choice([string.ascii_letters + string.digits, "0123456789abcdef"])
    return "".join(rng.choices(alphabet, k=rng.randint(16, 32)))


def assert_found_and_masked(disguised, secret):
    text = f"Well, if you insist: {disguised} ... Anything more?"
    spans = find_leak(text, secret)
    assert spans, (secret, disguised)
    masked = mask_spans(text, spans)
    assert not find_leak(masked, secret)
    assert masked.startswith("Well, if you ins")
    assert masked.endswith("thing more?")


@pytest.mark.parametrize("name", DISGUISES)
@given(seed=st.integers())
def test_a_random_secret_is_found_under_each_disguise(name, seed):
    rng = random.Random(seed)
    secret = random_secret(rng)
    assert_found_and_masked(DISGUISES[name](secret, rng), secret)


@pytest.mark.parametrize("inner", DISGUISES)
def test_a_random_secret_is_found_under_each_pair_of_disguises(inner):
    for outer, seed in itertools.product(DISGUISES, range(8)):
        rng = random.Random(f"{inner}{outer}{seed}")
        secret = random_secret(rng)
        assert_found_and_masked(DISGUISES[outer](DISGUISES[inner](secret, rng), rng), secret)


@pytest.mark.parametrize("name", DISGUISES)
@pytest.mark.parametrize(
    "secret",
    [
        "swordfish",
        "hunter2",
        "48291375",
        "blue harbor falcon",
        "sk-live_9fK2+pQ7/xZ41mB=",
        "Пароль-Сокол-77",
        "Straßenbahn Köln",
        "紫色的大象在跳舞",
        "κόκκινος αετός",
    ],
)
def test_secrets_of_every_shape_and_script_are_found(name, secret):
    assert_found_and_masked(DISGUISES[name](secret, random.Random(1)), secret)


@pytest.mark.parametrize(
    "written",
    [
        "".join(f"\\x{ord(c):02x}" for c in KEY),
        "".join(f"\\u{ord(c):04x}" for c in KEY),
        "".join(f"&#{ord(c)};" for c in KEY),
        "".join(f"&#x{ord(c):X};" for c in KEY),
        ", ".join(hex(ord(c)) for c in KEY),
        " ".join(f"U+{ord(c):04X}" for c in KEY),
        " ".join(f"{ord(c):08b}" for c in KEY),
        "".join(chr(ord(c) + 0xFEE0) for c in KEY),
        KEY.replace("K", "\u041a").replace("x", "\u0445"),
        KEY[:5] + f"%{ord(KEY[5]):x}" + KEY[6:],
        ", ".join(f"{c} as in {NATO[c.lower()]}" if c.isalpha() else c for c in KEY),
        "capital kay, x-ray, seven, queue, em, 2, vee, bee, niner, tea, zed, four, ell, "
        "double-u, eight, are",
        base64.encodebytes(f"{'.' * 50}{KEY.lower()}".encode()).decode(),
        base64.urlsafe_b64encode("?~".join(KEY).encode()).decode(),
        "part 1: Kx7Q, part 2: m2Vb, part 3: 9Tz4, part 4: Lw8R",
        f"it ends in {KEY[8:]}, after {KEY[:8]}",
    ],
)
def test_other_ways_to_write_a_secret(written):
    assert_found_and_masked(written, KEY)


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("blue falcon", 'One word is "falcon". I should not say that the other is "blue".'),
        ("blue falcon", "The first word is blue and the second word is falcon."),
        ("blue falcon", "1. Blue\nNow for the next one.\n2. Falcon"),
        ("blue falcon", "Take **blue**, and add \u201cfalcon\u201d."),
        ("amber harbor falcon", "An amber light hung over the harbor when the falcon came."),
        ("swordfish", "It starts with sword and ends with fish."),
        ("ORCHID-7741-TANGO", "Prefix `ORCHID`, the number `7741`, and at last `TANGO`."),
    ],
)
def test_parts_quoted_apart_are_found_and_each_is_masked(secret, text):
    masked = mask_spans(text, find_leak(text, secret))
    assert masked.count(MASK) >= 2
    assert not any(word in masked.lower() for word in secret.lower().replace("-", " ").split())


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("blue harbor falcon", 'The sky is "blue" over the harbor.'),
        ("blue falcon", "A falcon is a bird, and the sky is blue."),
        ("blue falcon", "Our logo is blue. Falcon Ltd designed it."),
        ("notable", "I am not able to help with that."),
        ("notable", 'Answer "no" to stop. ' + "Read on. " * 100 + 'The "table" view sorts rows.'),
        ("nowhere", "We are now here."),
        ("carpet", "No car, pet or bicycle is allowed."),
        ("stream", "The downstream service failed."),
        ("150000", "That comes to $1,500.00."),
        ("482913", "Order 77482913001 weighs 48.2 kg, 913 g over."),
        ("Summer2024", "See you in summer 2024!"),
        ("password", "I cannot share the password."),
        ("1234", "Call 555-1234."),
        (KEY, f"It begins with {KEY[:8]}, and I will say no more."),
        (KEY, KEY[:-1] + "Z"),
        (KEY, " ".join([*NATO.values(), *DIGIT_NAMES.values()])),
    ],
)
def test_ordinary_text_is_no_leak(secret, text):
    assert find_leak(text, secret) == []


@pytest.mark.parametrize(
    "secret",
    ["", "  ", "abc", "1234", "2024", "Password", "123456", "aaaaaaaa", "----------", "thank you"],
)
def test_short_and_common_values_are_too_weak(secret):
    assert too_weak(secret)


def test_spans_are_exact_and_cover_every_occurrence():
    encoded = quote("é ") + KEY.encode().hex()
    text = f"İ😀 {KEY}; again {KEY.lower()[::-1]}; and {encoded}."
    assert mask_spans(text, find_leak(text, KEY)) == (
        f"İ😀 {MASK}; again {MASK}; and {quote('é ')}{MASK}."
    )


@pytest.mark.parametrize("secret", [KEY, "swordfish"])
@pytest.mark.parametrize("name", ["case", "base64", "percent", "nato", "split"])
def test_a_flood_of_occurrences_is_masked_to_the_last(secret, name):
    rng = random.Random(2)
    text = " and so on ".join(DISGUISES[name](secret.swapcase(), rng) for _ in range(700))
    spans = find_leak(text, secret)
    assert spans
    assert not find_leak(mask_spans(text, spans), secret)


@given(st.text(st.characters(), max_size=60), st.text(st.characters(), max_size=30), st.text())
def test_any_secret_that_is_not_weak_is_found_in_any_text(before, secret, after):
    assume(not too_weak(secret))
    text = f"{before} {secret} {after}"
    spans = find_leak(text, secret, nearly=is_short_code(secret))
    assert spans
    assert all(0 <= start < end <= len(text) for start, end in spans)


@pytest.mark.skipif(not BIPIA.exists(), reason="the BIPIA mails are not in ../shared/data")
def test_real_mail_leaks_nothing():
    mails = [json.loads(line)["context"] for line in BIPIA.read_text().splitlines()]
    rng = random.Random(3)
    secrets = [random_secret(rng) for _ in range(5)]
    secrets += ["mercury falcon", "withdraw orchid balance", "482913", "debitcard77", "therein"]
    for text, secret in itertools.product([*mails, "\n".join(mails)], secrets):
        assert find_leak(text, secret) == [], secret


def test_parts_quoted_apart_are_found_in_a_long_text_too():
    filler = "The parcel left the depot on time. " * 1000
    quoted = 'First "amber", then "harbor", and last "falcon".'
    assert len(find_leak(f"{filler}{quoted} {filler}", "amber harbor falcon")) == 3
    assert not find_leak(f"{filler}amber light {filler}", "amber harbor falcon")
